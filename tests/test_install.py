"""`clinker install`, `uninstall`, `doctor`, `cache` and `completions`, and the Linux packages."""

import base64
import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT, pocl_vendors, runner
from test_clang_versions import SHORT_CORPUS, failures

pytestmark = pytest.mark.tool

VENDORS = "etc/OpenCL/vendors"
NOBODY = 65534
SQUARES = """
import numpy, pyopencl, pyopencl.array
(platform,) = [platform for platform in pyopencl.get_platforms() if platform.name == "Clinker"]
values = pyopencl.array.to_device(pyopencl.CommandQueue(pyopencl.Context(platform.get_devices()[:1])), numpy.arange(4))
print((values * values).get())
"""


def files(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def assert_applications_work(vendors):
    run = runner([], vendors)
    assert "Clinker" in run("clinfo", "--list").stdout
    assert run(sys.executable, "-c", SQUARES, env={"CLINKER_CACHE": "0"}).stdout == "[0 1 4 9]\n"


def doctor(run, **environment):
    result = run("doctor", "--json", check=False, env=environment)
    checks = json.loads(result.stdout)
    assert result.returncode == any(check["status"] == "fault" for check in checks)
    assert all(check["status"] == "ok" or check["remedy"] for check in checks)
    return checks


@pytest.fixture
def prefix(clinker, tmp_path):
    clinker("install", "--prefix", tmp_path / "my prefix")
    return tmp_path / "my prefix"


def test_installs_beside_other_vendors_and_removes_only_its_own(clinker, tmp_path):
    shutil.copytree(pocl_vendors(), tmp_path / VENDORS)
    (tmp_path / "lib/clinker").mkdir(parents=True)
    (tmp_path / "lib/clinker/notes.txt").write_text("the user's")
    before = files(tmp_path)
    assert f"VENDORS='{tmp_path / VENDORS}'" in clinker("install", "--prefix", tmp_path, umask=0o077).stdout
    assert all(file.stat().st_mode & 0o004 for file in tmp_path.rglob("*"))
    assert "Portable" in runner([], tmp_path / VENDORS)("clinfo", "--list").stdout
    # conda-forge's PoCL and lavapipe have different LLVMs, which crash each other in one process.
    assert_applications_work(tmp_path / VENDORS / "clinker.icd")
    installed = runner([tmp_path / "bin/clinker"], tmp_path / VENDORS)
    assert "Removed Clinker" in installed("uninstall", "--prefix", tmp_path).stdout
    assert files(tmp_path) == before
    assert "not installed" in clinker("uninstall", "--prefix", tmp_path).stdout


def test_installs_twice_and_over_an_older_copy(clinker, prefix):
    first = files(prefix)
    assert "replacing" in runner([prefix / "bin/clinker"], prefix)("install", "--prefix", prefix).stdout
    assert files(prefix) == first
    for name in ["libclinker.so", "dropped.so"]:
        (prefix / "lib/clinker" / name).write_text("old")
    outside = prefix.parent / "outside"
    outside.touch()
    listed = f"bin/clinker\nlib/clinker/libclinker.so\nlib/clinker/dropped.so\n../outside\n{outside}\n"
    (prefix / "lib/clinker/clinker-files.txt").write_text(f"0.0.1\n{listed}")
    assert "replacing 0.0.1" in clinker("install", "--prefix", prefix).stdout
    assert files(prefix) == first and outside.exists()


def test_leaves_another_program_of_its_name(clinker, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/clinker").write_text("another")
    result = clinker("install", "--prefix", tmp_path, check=False)
    assert result.returncode == 1 and "bin/clinker is in the way" in result.stderr
    assert files(tmp_path) == {"bin/clinker": b"another"}


def test_a_prefix_is_registered_by_its_direct_path(clinker, tmp_path):
    clinker("install", "--prefix", tmp_path / "gone/../prefix")
    assert ".." not in (tmp_path / "prefix" / VENDORS / "clinker.icd").read_text()
    clinker("uninstall", "--prefix", tmp_path / "prefix")
    assert files(tmp_path) == {}


def test_registers_for_the_system(clinker, tmp_path):
    clinker("install", "--root", tmp_path)
    assert (tmp_path / VENDORS / "clinker.icd").read_text() == "/usr/local/lib/clinker/libclinker.so\n"
    clinker("uninstall", "--root", tmp_path, "--prefix=/usr")
    assert (tmp_path / VENDORS / "clinker.icd").exists()
    clinker("uninstall", "--root", tmp_path)
    assert files(tmp_path) == {}


def test_without_permission_nothing_changes(clinker):
    # Root may write anywhere, and pytest's own folders are closed to others.
    with tempfile.TemporaryDirectory() as name:
        root, user = Path(name), {"user": NOBODY} if os.getuid() == 0 else {}
        root.chmod(0o755)
        clinker("install", "--root", root)
        for folder in [VENDORS, "usr/local/bin"]:
            (root / folder).chmod(0o777)
        (root / "usr/local/lib/clinker").chmod(0o555)
        before = files(root)
        for command in ["install", "uninstall"]:
            result = runner([root / "usr/local/bin/clinker"], root)(command, "--root", root, check=False, **user)
            assert result.returncode == 1 and "Permission denied" in result.stderr and "sudo" in result.stderr
            assert files(root) == before


def test_doctor_passes_a_working_installation(prefix):
    checks = doctor(runner([prefix / "bin/clinker"], prefix / VENDORS))
    wanted = {"Vulkan loader", "clang", "driver", "device", "kernel", "OpenCL loader", "registration", "cache"}
    assert {check["check"] for check in checks if check["status"] == "ok"} == wanted
    assert all(check["status"] == "ok" for check in checks)


def test_doctor_mends_an_installation_under_a_prefix(prefix):
    def remedies(vendors):
        return {check["check"]: check.get("remedy") for check in doctor(runner([prefix / "bin/clinker"], vendors))}

    assert remedies(ROOT / "docs")["registration"] == f"export OCL_ICD_VENDORS='{prefix / VENDORS}'"
    (prefix / "lib/clinker/libclinker.so").write_text("damaged")
    assert remedies(prefix / VENDORS)["driver"] == "install Clinker again"


@pytest.mark.parametrize(
    ("variable", "value", "check", "detail", "remedy"),
    [
        ("VK_DRIVER_FILES", "/no/driver.json", "device", "no Vulkan driver answered", "unset VK_DRIVER_FILES"),
        ("CLINKER_DEVICES", "abacus", "device", "skipped: CLINKER_DEVICES does not", "unset CLINKER_DEVICES"),
        ("CLINKER_MASK_FEATURES", "device_addresses", "device", "skipped: OpenCL kernels need pointers", "use another"),
        ("CLINKER_CLANG", "/no/clang", "clang", "/no/clang", "unset CLINKER_CLANG"),
        ("CLINKER_CLANG", "/bin/false", "clang", "cannot use /bin/false", "unset CLINKER_CLANG"),
        ("CLINKER_CACHE_DIR", "/dev/null/cache", "cache", "cannot use /dev/null/cache", "export CLINKER_CACHE_DIR"),
        ("CLINKER_CPU_AS_GPU", "yes", "configuration", "`yes`", "unset CLINKER_CPU_AS_GPU"),
        ("OCL_ICD_VENDORS", str(ROOT / "docs"), "registration", "clinker.icd", ""),
    ],
)
def test_doctor_names_the_fault_and_its_remedy(clinker, variable, value, check, detail, remedy):
    checks = doctor(clinker, CLINKER_VALIDATE="0", **{variable: value})
    faults = [found for found in checks if found["check"] == check and found["status"] != "ok"]
    assert any(detail in fault["detail"] and fault["remedy"].startswith(remedy) for fault in faults), checks


def test_a_choice_of_devices_that_leaves_none_is_reported(clinker):
    result = clinker("run", "clinfo", "--list", check=False, env={"CLINKER_DEVICES": "abacus"})
    assert "`abacus` in CLINKER_DEVICES names no device" in result.stderr


def test_cache_shows_and_clears_only_entries(clinker, tmp_path):
    here = {"CLINKER_CACHE_DIR": str(tmp_path)}
    clinker("bench", "--quick", "--platform=clinker", "triad", env=here)
    count = len(files(tmp_path))
    foreign = f"source/{'0' * 64}"
    (tmp_path / foreign).write_text("another program's")
    assert count > 2 and clinker("cache", env=here).stdout.startswith(f"{tmp_path}: {count} entries")
    assert clinker("cache", "--clear", env=here).stdout.startswith(f"Deleted {count} entries")
    assert list(files(tmp_path)) == [foreign]
    clinker("bench", "--quick", "--platform=clinker", "triad", env=here | {"CLINKER_CACHE_LIMIT_MB": "0"})
    assert list(files(tmp_path)) == [foreign]


def test_every_command_has_examples_and_completions(clinker):
    commands = set(re.findall(r"^  ([a-z]+)  ", clinker("--help").stdout, re.MULTILINE))
    complete = 'COMP_WORDS=(clinker ""); COMP_CWORD=1; _clinker clinker "" clinker; echo "${COMPREPLY[@]}"'
    script = clinker("completions", "bash").stdout + complete
    offered = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True).stdout.split()
    assert {word for word in offered if not word.startswith("-")} == commands and "doctor" in commands
    for command in commands - {"help"}:
        assert f"clinker {command}" in clinker(command, "--help").stdout.split("Examples:")[1]
        assert clinker(command, "--no-such-flag", check=False).returncode == 2
        assert f"`clinker {command}" in (ROOT / "README.md").read_text()


def test_the_debian_package(package, clinker, tmp_path):
    deb = package("deb")
    depends = subprocess.run(["dpkg-deb", "--field", deb, "Depends"], capture_output=True, text=True, check=True).stdout
    assert all(name in depends for name in ["libc6 (>=", "libvulkan1", "libopencl1"]) and "clang" not in depends
    subprocess.run(["dpkg-deb", "--extract", deb, tmp_path], check=True)
    contents = files(tmp_path)
    assert contents[f"{VENDORS}/clinker.icd"] == b"/usr/lib/clinker/libclinker.so\n"
    assert b"==== ash " in contents["usr/lib/clinker/licences/crates.txt"]
    assert b"LLVM" in contents["usr/lib/clinker/licences/llvm.txt"]
    assert len(contents["usr/lib/clinker/clang/bin/clang-22"]) < 50e6
    assert not any(bytes(ROOT) in data for data in contents.values())
    assert_applications_work(tmp_path / "usr/lib/clinker/libclinker.so")
    for command in ["install", "uninstall"]:
        assert "apt remove" in clinker(command, "--root", tmp_path, check=False).stderr
    assert files(tmp_path) == contents


def test_the_tarball_brings_its_own_clang(package, pytestconfig, tmp_path, monkeypatch):
    monkeypatch.delenv("CLINKER_CLANG", raising=False)
    prefix = tmp_path / "prefix"
    subprocess.run(["tar", "--extract", "--file", package("tarball")], cwd=tmp_path, check=True)
    (unpacked,) = tmp_path.iterdir()
    runner([unpacked / "bin/clinker"], tmp_path)("install", "--prefix", prefix)
    shutil.rmtree(unpacked)
    installed = runner([prefix / "bin/clinker"], prefix / VENDORS)
    checks = {check["check"]: check["detail"] for check in doctor(installed) if check["status"] == "ok"}
    clang = prefix / "lib/clinker/clang/bin/clang-22"
    assert checks["clang"].startswith("22.") and checks["clang"].endswith(f" at {clang}") and "kernel" in checks
    assert failures(pytestconfig, clang, SHORT_CORPUS, tmp_path) == {}
    assert_applications_work(prefix / VENDORS)
    installed("uninstall", "--prefix", prefix)
    assert files(prefix) == {} and not (prefix / "lib/clinker").exists()


def assert_the_record_is_right(wheel):
    with zipfile.ZipFile(wheel) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    (record,) = [name for name in contents if name.endswith(".dist-info/RECORD")]
    assert f"Tag: {wheel.stem.split('-', 2)[2]}\n".encode() in contents[record.replace("RECORD", "WHEEL")]
    listed = {name: rest for name, *rest in csv.reader(contents.pop(record).decode().splitlines())}
    assert listed.pop(record) == ["", ""] and listed.keys() == contents.keys()
    for name, (digest, size) in listed.items():
        assert base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=") == hashlib.sha256(contents[name]).digest()
        assert int(size) == len(contents[name])


def test_the_wheel_gives_pyopencl_a_device(package, clinker, tmp_path, monkeypatch):
    monkeypatch.delenv("CLINKER_CLANG", raising=False)
    wheel, environment, vendors = package("wheel"), tmp_path / "my environment", tmp_path / "system" / VENDORS
    assert re.fullmatch(rf"clinker_opencl-[\d.]+-py3-none-manylinux_2_\d+_{os.uname().machine}.whl", wheel.name)
    assert_the_record_is_right(wheel)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python, command = (runner([environment / "bin" / name], vendors) for name in ["python", "clinker"])
    pip = runner([sys.executable, "-m", "pip", "--python", environment / "bin/python"], vendors)
    offline = ["--no-index", "--no-compile", "--find-links", Path(os.environ["CLINKER_DEV_DIR"], "wheels")]

    def platforms():
        return sorted(
            python("-c", "import pyopencl; [print(p.name) for p in pyopencl.get_platforms()]").stdout.split("\n")[:-1]
        )

    pip("install", *offline, wheel)
    vendors.mkdir(parents=True)
    assert python("-c", SQUARES, env={"CLINKER_CACHE": "0"}).stdout == "[0 1 4 9]\n"
    checks = doctor(command)
    assert all(check["status"] == "ok" for check in checks), checks
    assert any(check["check"] == "clang" and str(environment) in check["detail"] for check in checks)

    shutil.copytree(pocl_vendors(), vendors, dirs_exist_ok=True)
    assert platforms() == ["Clinker", "Portable Computing Language"]
    clinker("install", "--prefix", tmp_path / "system")
    assert platforms() == ["Clinker", "Portable Computing Language"]
    for file in list(vendors.iterdir()):
        file.unlink()

    pip("install", *offline, "--force-reinstall", "--no-deps", "pyopencl")
    assert platforms() == ["Clinker"]
    (vendor_file,) = environment.rglob("clinker.icd")
    vendor_file.write_text("damaged")
    assert [check["check"] for check in doctor(command) if check["status"] == "fault"] == ["registration"]
    pip("uninstall", "--yes", "clinker-opencl")
    assert not list(environment.rglob("*clinker*"))


@pytest.mark.full
@pytest.mark.timeout(3600)
def test_cargo_installs_a_working_driver_from_git(tmp_path, monkeypatch):
    cargo = ["cargo", "install", "--locked", "--git", ROOT.as_uri(), "clinker-tools", "--root", tmp_path / "cargo"]
    subprocess.run(cargo, check=True, cwd=tmp_path)
    monkeypatch.delenv("CLINKER_CLANG", raising=False)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("CLINKER_CACHE_DIR", str(tmp_path / "cache"))
    command, prefix = runner([tmp_path / "cargo/bin/clinker"], tmp_path), tmp_path / "prefix"
    assert "Clinker" in command("run", "clinfo", "--list").stdout
    command("install", "--prefix", prefix)
    installed = runner([prefix / "bin/clinker"], prefix / VENDORS)
    checks = doctor(installed)
    assert all(check["status"] == "ok" for check in checks), checks
    assert any(check["check"] == "clang" and " at /usr/bin/clang" in check["detail"] for check in checks)
    installed("check", "--seconds=10", "--output", tmp_path / "report")
    assert_applications_work(prefix / VENDORS)
    command("uninstall", "--prefix", prefix)
    assert files(prefix) == {}
