"""Tests with real applications. `tools/test` installs them and sets the environment up."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
# tools/test-masked can take them away.
HAS_DOUBLES = not (
    {"fp64", "all"} & set(os.environ.get("CLINKER_MASK_FEATURES", "").split(","))
    or os.environ.get("CLINKER_MASK_DEVICE")
)


def pytest_addoption(parser):
    parser.addoption("--clinker", default=ROOT / "target/release/clinker", help="the clinker command to test")
    parser.addoption("--full", action="store_true", help="also run the long forms")
    parser.addoption("--kernels", type=int, help="how many random kernels to check")
    parser.addoption("--expressions", type=int, help="how many random expressions to check")
    parser.addoption("--first-seed", type=int, default=0, help="of the random kernels and expressions")
    parser.addoption("--on-pocl", action="store_true", help="test PoCL instead, to check the tests themselves")


def pocl_vendors():
    return Path(os.environ["CLINKER_DEV_DIR"], "pocl/etc/OpenCL/vendors")


def clinker_command(config):
    return Path(config.getoption("clinker")).resolve()


def pytest_configure(config):
    # PyOpenCL runs in this process, and its loader reads this when it is first used.
    library = clinker_command(config).with_name("libclinker.so")
    os.environ["OCL_ICD_VENDORS"] = str(pocl_vendors() if config.getoption("on_pocl") else library)
    os.environ["PYOPENCL_NO_CACHE"] = "1"


def pytest_collection_modifyitems(config, items):
    for item in items:
        if not HAS_DOUBLES and re.search(r"\[.*(double|float64|complex128)", item.name):
            item.add_marker(pytest.mark.skip(reason="doubles are masked"))
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def runner(prefix, vendors):
    def run(*command, check=True, timeout=850, env=None, **options):
        environment = {**os.environ, "OCL_ICD_VENDORS": str(vendors), **(env or {})}
        result = subprocess.run(
            [*prefix, *command],
            check=False,
            env=environment,
            capture_output=True,
            errors="replace",
            timeout=timeout,
            **options,
        )
        assert "Vulkan validation" not in result.stderr, result.stderr
        assert result.returncode == 0 or not check, f"{result.returncode}\n{result.stdout[-4000:]}\n{result.stderr}"
        return result

    return run


@pytest.fixture(scope="session")
def on_pocl():
    """Runs a program with PoCL as its only platform."""
    assert pocl_vendors().is_dir(), "PoCL is missing; run tools/setup"
    return runner([], pocl_vendors())


@pytest.fixture(scope="session")
def clinker(pytestconfig):
    """Runs the clinker command on a system whose installed platform is PoCL."""
    return runner([clinker_command(pytestconfig)], pocl_vendors())


@pytest.fixture(scope="session")
def on_clinker(pytestconfig, on_pocl):
    """Runs a program under `clinker run`."""
    if pytestconfig.getoption("on_pocl"):
        return on_pocl
    return runner([clinker_command(pytestconfig), "run", "--"], pocl_vendors())


def build_program(factory, compiler, source, *libraries):
    program = factory.mktemp("programs") / Path(source).stem
    subprocess.run(
        [compiler, "-Wall", "-Werror", ROOT / "tests/programs" / source, "-o", program, *libraries], check=True
    )
    return program


@pytest.fixture(scope="session")
def run_case(tmp_path_factory):
    return build_program(tmp_path_factory, "cc", "run_case.c", "-ldl")


@pytest.fixture(scope="session")
def random_kernel(clinker):
    """Gives the source of a seed's kernel, which runs as those in cases/ do."""
    return lambda seed: clinker("check", f"--print-kernel={seed}").stdout


@pytest.fixture
def check_random(clinker, tmp_path):
    """Has `clinker check` try `count` cases of a random group, all of which must be right."""

    def check(group, seed, count):
        options = [f"--seed={seed}", f"--count={count}", "--jobs=1", "--timeout=400", f"--output={tmp_path}"]
        printed = clinker("check", group, *options, check=False)
        cut_down = "".join(path.read_text() for path in sorted(tmp_path.glob("*.cl"))[:1])
        assert re.search(rf"{group} +{count} right +0 failed\n", printed.stdout), (
            printed.stdout + printed.stderr + cut_down
        )

    return check


@pytest.fixture(scope="session")
def library(pytestconfig):
    """What a program opens to use Clinker without a loader."""
    return "libOpenCL.so.1" if pytestconfig.getoption("on_pocl") else os.environ["OCL_ICD_VENDORS"]


@pytest.fixture(scope="session")
def queue(pytestconfig):
    """A PyOpenCL queue on Clinker's first device."""
    import pyopencl

    (platform,) = pyopencl.get_platforms()
    assert platform.name == "Clinker" or pytestconfig.getoption("on_pocl")
    return pyopencl.CommandQueue(pyopencl.Context(platform.get_devices()[:1]))


@pytest.fixture(scope="session")
def display():
    """The name of an X server of our own. It keeps its state when its last client leaves."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture(scope="session")
def package(pytestconfig, tmp_path_factory):
    """Builds a package, by default from the build under test, and gives its path."""
    tested = clinker_command(pytestconfig).parent.name.replace("debug", "dev")

    def build(kind, profile=tested):
        command = ["tools/packaging/package.py", kind, "--profile", profile, "--output", tmp_path_factory.mktemp(kind)]
        return Path(runner([sys.executable], "")(*command, cwd=ROOT).stdout.strip())

    return build
