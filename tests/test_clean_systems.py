"""Each Linux package, installed on a Debian bookworm that has neither clang nor Rust. For arm64 that is emulated."""

import json
import os
import sys
from pathlib import Path

import pytest
from conftest import ROOT, clinker_command, runner
from test_install import SQUARES

pytestmark = [pytest.mark.tool, pytest.mark.full, pytest.mark.timeout(2400)]

DEVELOPMENT = Path(os.environ["CLINKER_DEV_DIR"])
NATIVE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
PYTHON = "/root/environment/bin/python"
# The system has no other user for apt to become.
APT = ["apt-get", "--yes", "-o", "APT::Sandbox::User=root"]


def build_packages(config, architecture, folder):
    profile = clinker_command(config).parent.name.replace("debug", "dev")
    # Another optimised build would take longer than all the rest.
    options = ["--architecture", architecture, "--profile", profile if architecture == NATIVE else "dev"]
    package = runner([sys.executable, "tools/packaging/package.py", *options, "--output", folder], "")
    return [f"/mnt/{Path(path).name}" for path in package("deb", "tarball", "wheel", cwd=ROOT).stdout.splitlines()]


@pytest.mark.parametrize("architecture", sorted({NATIVE, "arm64"}))
def test_the_packages(pytestconfig, architecture, tmp_path):
    deb, tarball, wheel = build_packages(pytestconfig, architecture, tmp_path / "shared")
    system = DEVELOPMENT / f"system-{architecture}"
    emulator = [] if architecture == NATIVE else ["env", f"QEMU={DEVELOPMENT}/qemu/qemu-aarch64"]
    run = runner([*emulator, ROOT / "tests/programs/in_system.sh", system, tmp_path], "")
    (pip_wheel,) = system.glob("usr/share/python-wheels/pip-*.whl")
    pip = [PYTHON, f"/{pip_wheel.relative_to(system)}/pip"]

    def troubles(command):
        checks = json.loads(run(command, "doctor", "--json").stdout)
        assert any(check["check"] == "kernel" for check in checks)
        return [check["detail"] for check in checks if check["status"] != "ok"]

    def assert_it_works(command):
        assert troubles(command) == []
        assert run(PYTHON, "-c", SQUARES).stdout == "[0 1 4 9]\n"

    def traces():
        return [path for path in (tmp_path / "changes").glob("[eu]*/**/*clinker*") if not path.is_dir()]

    run("python3", "-m", "venv", "--without-pip", "/root/environment")
    run(*pip, "install", "--no-index", "--no-compile", "--find-links=/wheels", wheel)
    own_command = "/root/environment/bin/clinker"
    assert_it_works(own_command)
    run(own_command, "check", "--seconds=3", "--output=/mnt/report")

    run(*APT, "install", deb)
    assert traces() and "PyOpenCL uses the system's Clinker" in troubles(own_command)[0]
    assert run(PYTHON, "-c", "import pyopencl; print(len(pyopencl.get_platforms()))").stdout == "1\n"
    run(*pip, "uninstall", "--yes", "clinker-opencl")
    assert_it_works("clinker")
    # The system's lavapipe is of Mesa 25.0, which has quirks of its own.
    extent = ["--seconds=30"] if emulator else ["--count=100"]
    run("clinker", "check", *extent, "--output=/mnt/report")
    run(*APT, "remove", "clinker")
    assert traces() == []

    run("tar", "--extract", "--file", tarball, "--directory=/mnt")
    run(f"{tarball.removesuffix('.tar.gz')}/bin/clinker", "install")
    assert_it_works("clinker")
    run("clinker", "check", "--seconds=3", "--output=/mnt/report")
    run("clinker", "uninstall")
    assert traces() == []
