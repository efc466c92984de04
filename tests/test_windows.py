"""The Windows zip, under Wine."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT

pytestmark = [pytest.mark.tool, pytest.mark.xdist_group("wine")]

KEY = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors"
SQUARES_PLUS_ONE = [str(index * index + 1) for index in range(8)] * 2
IL = """
OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k" %ids
OpDecorate %ids BuiltIn GlobalInvocationId
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%ulong = OpTypeInt 64 0
%ulong3 = OpTypeVector %ulong 3
%input = OpTypePointer Input %ulong3
%pointer = OpTypePointer CrossWorkgroup %uint
%signature = OpTypeFunction %void %pointer
%ids = OpVariable %input Input
%k = OpFunction %void None %signature
%p = OpFunctionParameter %pointer
%entry = OpLabel
%all = OpLoad %ulong3 %ids
%id = OpCompositeExtract %ulong %all 0
%value = OpUConvert %uint %id
%at = OpInBoundsPtrAccessChain %pointer %p %id
OpStore %at %value
OpReturn
OpFunctionEnd
"""


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def folder(package, tmp_path_factory):
    """The unpacked zip."""
    place = tmp_path_factory.mktemp("windows") / "a folder (é)"
    zipfile.ZipFile(package("zip", "unoptimised")).extractall(place)
    (unpacked,) = place.iterdir()
    return unpacked


@pytest.fixture(scope="module")
def wine(tmp_path_factory, display):
    """Runs a Windows program. Wine's Vulkan needs an X server."""
    home = tmp_path_factory.mktemp("wine")
    environment = {
        "DISPLAY": display,
        "WINEPREFIX": str(home / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
        "LC_ALL": "C.UTF-8",
        "CLINKER_CACHE_DIR": "",
        "CLINKER_CLANG": "",
        # Wine hides the host's layers from Windows programs.
        "CLINKER_VALIDATE": "0",
    }
    # Wine's background processes would hold a pipe open, so none is used.
    quietly = {"env": {**os.environ, **environment}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    try:
        (home / "prefix").mkdir()
        subprocess.run(["wineserver", "--persistent"], check=True, **quietly)
        subprocess.run(["wine", "wineboot", "--init"], check=True, **quietly)
        stand_in = home / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
        if not stand_in.exists():
            compile_for_windows("process_prng.c", stand_in, "-shared")

        def run(*command, env=None, check=True):
            with (home / "out").open("w") as out, (home / "errors").open("w") as errors:
                variables = {**quietly["env"], **(env or {})}
                ended = subprocess.run(
                    ["wine", *command], check=False, env=variables, stdout=out, stderr=errors, timeout=200
                )
            output = (home / "out").read_text(errors="replace")
            assert ended.returncode == 0 or not check, output + (home / "errors").read_text(errors="replace")
            return output

        run.drive = home / "prefix/drive_c"
        yield run
    finally:
        subprocess.run(["wineserver", "--kill"], check=False, **quietly)


def compile_for_windows(source, target, *options):
    subprocess.run(["x86_64-w64-mingw32-gcc", ROOT / "tests/programs" / source, "-o", target, *options], check=True)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """A folder for programs, with OpenCL's and Vulkan's headers."""
    place = tmp_path_factory.mktemp("program")
    for headers in ["CL", "vulkan", "vk_video"]:
        shutil.copytree(Path("/usr/include", headers), place / headers)
    return place


@pytest.fixture(scope="module")
def run_program(wine, folder, place):
    compile_for_windows("windows.c", place / "windows.exe", "-I", place)

    def run(kind, file, options="", *binary, **more):
        arguments = [
            windows_path(folder / "clinker.dll"),
            kind,
            windows_path(file),
            options,
            *map(windows_path, binary),
        ]
        return wine(place / "windows.exe", *arguments, **more).split()

    return run


def test_runs_il(run_program, tmp_path):
    subprocess.run(["spirv-as", "--target-env=spv1.0", "-o", tmp_path / "k.spv", "-"], input=IL, text=True, check=True)
    assert run_program("il", tmp_path / "k.spv") == [str(index) for index in range(8)] * 2


def test_runs_a_binary_from_linux(run_program):
    assert run_program("binary", ROOT / "runtime/tests/fixtures/squares-v1.bin") == SQUARES_PLUS_ONE


def test_builds_source_with_its_own_clang_and_caches_it(run_program, wine, tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/more.h").write_bytes(b"#define MORE (sizeof(TEXT) - 3)\r\n")
    source, binary = tmp_path / "k.cl", tmp_path / "k.bin"
    source.write_text(
        '#include "more.h"\nkernel void k(global uint *p) { uint i = get_global_id(0); p[i] = i*i + MORE; }'
    )
    options = f'-I "{windows_path(tmp_path / "my headers")}" -D TEXT=\\"abc\\"'
    assert run_program("source", source, options, binary) == SQUARES_PLUS_ONE
    assert run_program("binary", binary) == SQUARES_PLUS_ONE
    assert list(wine.drive.glob("users/*/AppData/Local/clinker/source/*"))
    assert run_program("source", source, options, env={"CLINKER_CLANG": r"C:\none.exe"}) == SQUARES_PLUS_ONE
    (tmp_path / "my headers/more.h").write_text("#define MORE undeclared\n")
    assert "'undeclared'" in run_program("source", source, options, check=False)


@pytest.fixture(scope="module")
def run_linked(wine, folder, place):
    """Builds a program that links to the driver, and runs it."""

    def run(program, options, *arguments, **variables):
        options = ["-Wall", "-Werror", "-I", place, folder / "clinker.dll", *options]
        compile_for_windows(f"{program}.c", place / f"{program}.exe", *options)
        return wine(place / f"{program}.exe", *arguments, env={"WINEPATH": windows_path(folder), **variables}).strip()

    return run


def test_shares_with_opengl(run_linked):
    assert run_linked("gl_sharing", ["-lopengl32", "-lgdi32"], "wgl") == "all right"


@pytest.mark.parametrize("version", [10, 11])
def test_shares_with_direct3d(run_linked, version):
    assert run_linked("direct3d_sharing", [f"-DVERSION={version}", f"-ld3d{version}"]) == "all right"


@pytest.mark.parametrize("handles", ["nt", "global", "neither"])
def test_shares_by_the_handles_that_the_driver_has(run_linked, place, handles):
    compile_for_windows("windows_handles_loader.c", place / "loader.dll", "-shared", "-Wall", "-Werror", "-I", place)
    loader = windows_path(place / "loader.dll")
    assert run_linked("windows_handles", [], HANDLES=handles, CLINKER_VULKAN_LOADER=loader) == "all right"


def test_installs_beside_other_vendors_and_uninstalls(wine, folder):
    def registered():
        lines = wine("reg", "query", KEY).splitlines()
        return sorted(line.strip().split("    ") for line in lines if "REG_" in line)

    other, ours = [r"C:\other.dll", "REG_DWORD", "0x0"], [r"C:\Program Files\Clinker\clinker.dll", "REG_DWORD", "0x0"]
    installed = Path(wine.drive, "Program Files/Clinker")
    wine("reg", "add", KEY, "/v", other[0], "/t", "REG_DWORD", "/d", "0", "/f")
    wine(folder / "clinker.exe", "install")
    # The second replaces the very program that runs.
    assert "replacing" in wine(installed / "clinker.exe", "install")
    assert registered() == [ours, other]

    checks = {
        check["check"]: check for check in json.loads(wine(installed / "clinker.exe", "doctor", "--json", check=False))
    }
    assert checks["kernel"]["status"] == checks["cache"]["status"] == "ok", checks
    assert checks["clang"]["detail"].endswith(r" at C:\Program Files\Clinker\clang\bin\clang-22.exe")
    wine(installed / "clinker.exe", "uninstall")
    assert registered() == [other] and not installed.exists()
