"""Sharing with OpenGL, and the C++ program that needs all of OpenCL 2.x."""

import json
import os
from pathlib import Path

import pytest
from conftest import build_program

LIBRARIES = ["-lOpenCL", "-lEGL", "-lGL", "-lX11"]
MASKS = set(os.environ.get("CLINKER_MASK_FEATURES", "").split(","))
THROUGH_THE_DEVICE = "with OpenGL through device memory"


@pytest.fixture(scope="session")
def gl_sharing(tmp_path_factory):
    return build_program(tmp_path_factory, "cc", "gl_sharing.c", *LIBRARIES)


@pytest.mark.parametrize(
    ("system", "switch"),
    [("glx", None), ("gles", None), ("egl", "CLINKER_FORCE_DISCRETE"), ("egl", "CLINKER_DUPLICATE_DEVICES")],
)
def test_shares_with_the_systems_opengl(on_clinker, gl_sharing, display, system, switch):
    variables = {"DISPLAY": display} | ({switch: "1"} if switch else {})
    assert on_clinker(gl_sharing, system, env=variables).stdout == "all right\n"


@pytest.mark.parametrize("ending", [[], ["exit"]], ids=["releasing", "exiting"])
def test_shares_memory_with_the_opengl_of_the_same_driver(on_clinker, gl_sharing, tmp_path, ending):
    mesa = Path(os.environ["CLINKER_DEV_DIR"], "vulkan")
    variables = {"CLINKER_LOG": "1"}
    if Path(os.environ["VK_DRIVER_FILES"]).is_relative_to(mesa):
        vendor = {"file_format_version": "1.0.0", "ICD": {"library_path": str(mesa / "lib/libEGL_mesa.so.0")}}
        (tmp_path / "mesa.json").write_text(json.dumps(vendor))
        variables["__EGL_VENDOR_LIBRARY_FILENAMES"] = str(tmp_path / "mesa.json")
    result = on_clinker(gl_sharing, "egl", *ending, env=variables)
    can_export = not MASKS & {"external_descriptors", "all"}
    assert result.stdout == "all right\n"
    assert (THROUGH_THE_DEVICE in result.stderr) == can_export
    assert ("sharing through the host" in result.stderr) != can_export


def test_the_driver_links_no_graphics_library(on_pocl, library):
    linked = on_pocl("ldd", library).stdout
    assert "libc.so" in linked and not [name for name in ["libGL", "libEGL", "libX11"] if name in linked]


def test_the_cpp_bindings_for_opencl_2(on_clinker, tmp_path_factory):
    program = build_program(tmp_path_factory, "c++", "opencl2.cpp", *LIBRARIES)
    classes = ["BufferGL", "BufferRenderGL", "Pipe", "DeviceCommandQueue"]
    assert on_clinker(program).stdout.splitlines() == [f"cl::{name} right" for name in classes]
