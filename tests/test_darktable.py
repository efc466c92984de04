"""darktable builds all its kernels, develops a raw file with them, and gets the picture that its CPU code gets."""

import re
import subprocess
from pathlib import Path

import export
import pytest
import synthetic_raw

pytestmark = pytest.mark.full

KERNELS = Path("/usr/share/darktable/kernels")
WIDTH, HEIGHT = 768, 512


def develop(run, folder, name, *options, enabled=True):
    """Returns the picture and darktable's log."""
    environment = {"CLINKER_CPU_AS_GPU": "1", "LC_ALL": "C", "HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    result = run(*export.command(folder, name, *options, enabled=enabled), cwd=folder, env=environment)
    (folder / f"{name}.log").write_text(result.stdout + result.stderr)
    picture = export.picture(folder, name)
    assert picture.shape == (HEIGHT, WIDTH, 3)
    return picture, result.stdout + result.stderr


def test_an_export_matches_the_cpu(on_clinker, tmp_path):
    (tmp_path / "raw.dng").write_bytes(synthetic_raw.dng(WIDTH, HEIGHT))
    got, log = develop(on_clinker, tmp_path, "opencl", *export.ON_DEVICE)
    # It says that it has no binaries yet, and then builds them.
    log = "\n".join(line for line in log.splitlines() if "cached" not in line)
    assert not re.search(r"fall(ing)? ?back|could ?n.t|could not|failed|error", log, re.IGNORECASE), log[-6000:]
    places = export.places(log)
    assert {"demosaic", "denoise (profiled)", "astrophoto denoise", "local contrast", "sharpen"} <= places.keys()
    assert all(place == "GPU" for place in places.values()), places

    expected, _ = develop(on_clinker, tmp_path, "cpu", "--disable-opencl")
    plain, _ = develop(on_clinker, tmp_path, "plain", "--disable-opencl", enabled=False)
    print(f"PSNR: {export.psnr(got, expected):.1f} dB; without the modules {export.psnr(plain, expected):.1f} dB")
    assert export.psnr(plain, expected) < 40, "the modules change too little to test anything"
    assert export.psnr(got, expected) >= 45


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
