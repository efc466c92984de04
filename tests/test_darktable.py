"""darktable builds all its kernels, develops a raw file with them, and gets the picture that its CPU code gets."""

import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import synthetic_raw

pytestmark = pytest.mark.full

KERNELS = Path("/usr/share/darktable/kernels")
WIDTH, HEIGHT = 768, 512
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


def export(run, folder, name, *options, enabled=True):
    """Returns the picture, between 0 and 1, and darktable's log."""
    steps = "".join(
        STEP.format(at, module, version, data.hex(), int(enabled)) for at, (module, version, data) in enumerate(HISTORY)
    )
    (folder / f"{name}.xmp").write_text(SIDECAR.format(count=len(HISTORY), steps=steps))
    command = ["darktable-cli", "raw.dng", f"{name}.xmp", f"{name}.ppm", "--core", "--configdir", name, *options]
    environment = {"CLINKER_CPU_AS_GPU": "1", "LC_ALL": "C", "HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    result = run(*command, cwd=folder, env=environment)
    (folder / f"{name}.log").write_text(result.stdout + result.stderr)
    _, size, maximum, pixels = (folder / f"{name}.ppm").read_bytes().split(b"\n", 3)
    assert size.decode() == f"{WIDTH} {HEIGHT}"
    return np.frombuffer(pixels, ">u2") / int(maximum), result.stdout + result.stderr


def psnr(first, second):
    return -10 * np.log10(np.mean((first - second) ** 2) + 1e-20)


def test_an_export_matches_the_cpu(on_clinker, tmp_path):
    (tmp_path / "raw.dng").write_bytes(synthetic_raw.dng(WIDTH, HEIGHT))
    settings = ["--conf", "opencl=TRUE", "--conf", "clplatform_other=TRUE"]
    got, log = export(on_clinker, tmp_path, "opencl", "-d", "opencl", "-d", "perf", *settings)
    # It says that it has no binaries yet, and then builds them.
    log = "\n".join(line for line in log.splitlines() if "cached" not in line)
    assert not re.search(r"fall(ing)? ?back|could ?n.t|could not|failed|error", log, re.IGNORECASE), log[-6000:]
    places = dict(re.findall(r"processed `(.*)' on (\w+)", log))
    assert {"demosaic", "denoise (profiled)", "astrophoto denoise", "local contrast", "sharpen"} <= places.keys()
    assert all(place == "GPU" for place in places.values()), places

    expected, _ = export(on_clinker, tmp_path, "cpu", "--disable-opencl")
    plain, _ = export(on_clinker, tmp_path, "plain", "--disable-opencl", enabled=False)
    print(f"PSNR: {psnr(got, expected):.1f} dB; without the modules {psnr(plain, expected):.1f} dB")
    assert psnr(plain, expected) < 40, "the modules change too little to test anything"
    assert psnr(got, expected) >= 45


def test_every_kernel_becomes_a_valid_shader(clinker, tmp_path):
    """A kernel is translated at its first launch, and one export launches few of them."""
    programs = re.findall(r"^(\S+\.cl)\s", (KERNELS / "programs.conf").read_text(), re.MULTILINE)
    for program in programs:
        options = f"--options=-cl-fast-relaxed-math -I{KERNELS}"
        clinker("translate", KERNELS / program, options, "--output", tmp_path / program)
    shaders = list(tmp_path.glob("*/*.spv"))
    print(f"{len(shaders)} kernels in {len(programs)} programs")
    assert len(shaders) > 200
    for shader in shaders:
        subprocess.run(["spirv-val", "--target-env", "vulkan1.2", shader], check=True)
