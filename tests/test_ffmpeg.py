"""FFmpeg's OpenCL filters give the same video on Clinker as on PoCL."""

import numpy as np
import pytest

WIDTH, HEIGHT, FRAMES = 160, 120, 3
SOURCE = f"testsrc2=size={WIDTH}x{HEIGHT},format=yuv420p,noise=all_strength=12:all_flags=t:all_seed=1"
FILTERS = [
    "unsharp_opencl=lx=7:ly=7:la=1.5:ca=1",
    "avgblur_opencl=sizeX=4:sizeY=2",
    "nlmeans_opencl=s=10:p=5:r=7",
]


def filtered(run, path, name):
    command = [
        "ffmpeg",
        "-nostdin",
        "-loglevel",
        "error",
        "-init_hw_device",
        "opencl=cl:0.0",
        "-filter_hw_device",
        "cl",
    ]
    command += ["-f", "lavfi", "-i", SOURCE, "-frames:v", str(FRAMES)]
    run(*command, "-filter:v", f"hwupload,{name},hwdownload,format=yuv420p", "-f", "rawvideo", path)
    return np.fromfile(path, np.uint8).astype(int)


@pytest.mark.parametrize("name", FILTERS, ids=lambda name: name.split("_")[0])
def test_a_filter_matches_pocl(on_clinker, on_pocl, tmp_path, name):
    got, expected = filtered(on_clinker, tmp_path / "clinker", name), filtered(on_pocl, tmp_path / "pocl", name)
    assert got.size == WIDTH * HEIGHT * FRAMES * 3 // 2
    untouched = filtered(on_clinker, tmp_path / "source", "null")
    assert np.abs(expected - untouched).mean() > 1, "the filter changes too little to test anything"
    print("largest difference:", np.abs(got - expected).max())
    assert np.abs(got - expected).max() <= 2
