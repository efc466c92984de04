"""darktable develops a raw file on the device, and gets the picture that its CPU code gets."""

import os
import re
import struct
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import synthetic_raw

# Each module's name, and a version of its settings with their bytes. darktable upgrades old versions.
HISTORY = [
    # Radius, strength, the sensor's noise, and wavelets as the method.
    ("denoiseprofile", 2, struct.pack("<8fi", 1, 1, *[1 / 1500] * 3, *[0] * 3, 1)),
    # Non-local means: radius, strength, and the shares of luma and chroma.
    ("nlmeans", 2, struct.pack("<4f", 2, 50, 0.5, 1)),
    # Local contrast on the bilateral grid: its cells' size in brightness and in space, the detail, and the midtones.
    ("bilat", 3, struct.pack("<i4f", 0, 20, 25, 0.5, 0.5)),
    # Radius, amount, threshold.
    ("sharpen", 1, struct.pack("<3f", 2, 0.5, 0.5)),
]
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="4"
 darktable:auto_presets_applied="1" darktable:iop_order_version="2" darktable:history_end="{count}">
<darktable:history><rdf:Seq>{steps}</rdf:Seq></darktable:history>
</rdf:Description></rdf:RDF></x:xmpmeta>"""
STEP = """<rdf:li darktable:num="{}" darktable:operation="{}" darktable:modversion="{}" darktable:params="{}"
 darktable:enabled="{}" darktable:multi_priority="0" darktable:multi_name=""/>"""
ON_DEVICE = ["-d", "opencl", "-d", "perf", "--conf", "opencl=TRUE", "--conf", "clplatform_other=TRUE"]


def command(folder: Path, name: str, *options: str, enabled: bool = True) -> list[str]:
    """Exports `raw.dng` to the picture `name`, when run in `folder`."""
    steps = "".join(
        STEP.format(at, module, version, data.hex(), int(enabled)) for at, (module, version, data) in enumerate(HISTORY)
    )
    (folder / f"{name}.xmp").write_text(SIDECAR.format(count=len(HISTORY), steps=steps))
    (folder / f"{name}.ppm").unlink(missing_ok=True)
    return ["darktable-cli", "raw.dng", f"{name}.xmp", f"{name}.ppm", "--core", "--configdir", name, *options]


def picture(folder: Path, name: str) -> Any:
    """Between 0 and 1."""
    _, size, maximum, pixels = (folder / f"{name}.ppm").read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    return np.frombuffer(pixels, ">u2").reshape(height, width, 3) / np.float32(int(maximum))


def psnr(first: Any, second: Any) -> float:
    return float(-10 * np.log10(np.mean((first - second) ** 2) + 1e-20))


def places(log: str) -> dict[str, str]:
    """Where each module ran."""
    return dict(re.findall(r"processed `(.*)' on (\w+)", log))


def main() -> None:
    from harness import answer, options, require, samples

    folder, (width, height) = Path(__file__).parent, (384, 256) if options.quick else (4000, 3000)
    if not (folder / "raw.dng").exists():
        (folder / "raw.dng").write_bytes(synthetic_raw.dng(width, height))

    def export(name: str, *settings: str) -> str:
        environment, words = {**os.environ, "LC_ALL": "C"}, command(folder, name, *settings)
        return subprocess.run(words, cwd=folder, env=environment, check=True, capture_output=True, text=True).stdout

    start = time.perf_counter()
    logs = [export("opencl", *ON_DEVICE)]
    run = time.perf_counter() - start
    require(set(places(logs[0]).values()) == {"GPU"}, f"not every module ran on the device: {places(logs[0])}")
    if options.rounds:
        return answer(run, [])
    logs += [export("opencl", *ON_DEVICE) for _ in range(0 if options.quick else 2)]
    export("cpu", "--disable-opencl")
    likeness = psnr(picture(folder, "opencl"), picture(folder, "cpu"))
    require(likeness > 40, f"the picture matches the CPU's to only {likeness:.1f} dB")
    seconds = [float(took) for took in re.findall(r"pixel pipeline processing took ([\d.]+) secs", "".join(logs))]
    answer(run, [samples("pipeline", f"{width} x {height}", seconds)])


if __name__ == "__main__":
    main()
