"""Builds Clinker's packages."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import bundled_clang
import machines
import notices
import python_wheel

WINDOWS = "x86_64-pc-windows-gnu"
DEVELOPMENT = Path(os.environ["CLINKER_DEV_DIR"])
MANIFEST = json.loads(Path("icd-json/clinker.json").read_text())
WORKSPACE = json.loads(notices.cargo("metadata", "--no-deps", "--format-version=1"))
VERSION = WORKSPACE["packages"][0]["version"]
COMPLETIONS = {
    "bash": "bash-completion/completions/clinker",
    "fish": "fish/vendor_completions.d/clinker.fish",
    "zsh": "zsh/vendor-completions/_clinker",
}


@dataclass(frozen=True)
class Order:
    machine: machines.Machine
    profile: str
    output: Path

    @property
    def level(self) -> int:
        """Of compression. Only a release is worth the wait."""
        return 9 if self.profile == "release" else 1


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def copy_stripped(source: Path, target: Path, strip: str) -> None:
    output_of(strip, "--strip-unneeded", "-o", place(target), source)
    target.chmod(0o755 if target.parent.name == "bin" else 0o644)


def build(profile: str, target: str | None = None) -> Path:
    notices.cargo("build", "--locked", "--workspace", "--profile", profile, *(["--target", target] if target else []))
    return Path(WORKSPACE["target_directory"], target or "", "debug" if profile == "dev" else profile)


def fill_prefix(prefix: Path, order: Order) -> Path:
    """Lays the command, the library and clang out as `clinker install` does. Returns the library."""
    machine, name = order.machine, str(MANIFEST["linux"]["library"])
    built, home = build(order.profile, None if machine.is_native else machine.rust_target), prefix / "lib/clinker"
    copy_stripped(built / "clinker", prefix / "bin/clinker", machine.tool("strip"))
    copy_stripped(built / name, home / name, machine.tool("strip"))
    notices.write_own(home / "licences", machine.rust_target)
    bundled_clang.add(machine, home, Path(WORKSPACE["target_directory"], "bundled-clang"))
    return home / name


def copy_manual(folder: Path) -> None:
    shutil.copytree("docs", folder / "docs")
    for page in ["README.md", "CHANGELOG.md"]:
        shutil.copy(page, folder)


def add_documents(prefix: Path, order: Order) -> None:
    copy_manual(prefix / "share/doc/clinker")
    for shell, path in COMPLETIONS.items():
        script = output_of(*order.machine.emulator, prefix / "bin/clinker", "completions", shell)
        place(prefix / "share" / path).write_text(script)


def deb(root: Path, order: Order) -> Path:
    library, linux = fill_prefix(root / "usr", order), MANIFEST["linux"]
    add_documents(root / "usr", order)
    # Not a conffile: a registration must not outlive its library.
    place(root / linux["vendors_folder"] / linux["vendor_file"]).write_text(f"/{library.relative_to(root)}\n")
    (root / "usr/share/doc/clinker/copyright").write_text(Path("NOTICE").read_text() + Path("LICENSE-MIT").read_text())
    root.chmod(0o755)
    (root / "DEBIAN").mkdir()
    major, minor = machines.glibc_needed(root.rglob("*"))
    fields = {
        "Package": "clinker",
        "Version": VERSION,
        "Architecture": order.machine.debian,
        "Maintainer": "The Clinker contributors",
        "Section": "libs",
        "Priority": "optional",
        "Installed-Size": sum(file.stat().st_size for file in root.rglob("*")) // 1024,
        "Depends": f"libc6 (>= {major}.{minor}), libgcc-s1, libvulkan1, ocl-icd-libopencl1 | libopencl1",
        "Recommends": "mesa-vulkan-drivers | vulkan-icd",
        "Provides": "opencl-icd",
        "Description": "OpenCL driver for any GPU with Vulkan\n"
        " Clinker compiles OpenCL C and SPIR-V to Vulkan compute shaders, and runs\n"
        " existing OpenCL programs unchanged.",
    }
    (root / "DEBIAN/control").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))
    package = order.output / f"clinker_{VERSION}_{order.machine.debian}.deb"
    compression = "-Zxz" if order.profile == "release" else "-Zgzip"
    output_of("dpkg-deb", "--root-owner-group", compression, f"-z{order.level}", "--build", root, package)
    return package


def tarball(stage: Path, order: Order) -> Path:
    name = f"clinker-{VERSION}-linux-{order.machine.processor}"
    fill_prefix(stage / name, order)
    add_documents(stage / name, order)
    package, compression = order.output / f"{name}.tar.gz", f"gzip -{order.level}"
    output_of("tar", "--create", "--owner=0", "--group=0", "-I", compression, "--file", package, name, cwd=stage)
    return package


def wheel(stage: Path, order: Order) -> Path:
    library = fill_prefix(stage / python_wheel.PACKAGE, order)
    return python_wheel.pack(stage, library, order.machine, VERSION, order.level, order.output)


def windows_zip(stage: Path, order: Order) -> Path:
    folder, built = stage / f"clinker-{VERSION}-windows-x86_64", build(order.profile, WINDOWS)
    for name in ["clinker.exe", MANIFEST["windows"]["library"]]:
        copy_stripped(built / name, folder / name, "x86_64-w64-mingw32-strip")
    # Zig's program holds all of clang, links nothing else, and acts as clang when its first argument is -cc1.
    zig = DEVELOPMENT / "windows-clang"
    shutil.copy(zig / "zig.exe", place(folder / "clang/bin/clang-22.exe"))
    bundled_clang.copy_header(machines.native(), folder)
    notices.write_own(folder / "licences", WINDOWS)
    shutil.copy(zig / "LICENSE", folder / "licences/zig.txt")
    shutil.copy(zig / "LICENSE.TXT", folder / "licences/llvm.txt")
    shutil.copy("/usr/share/doc/mingw-w64-common/copyright", folder / "licences/mingw-w64.txt")
    copy_manual(folder)
    package = order.output / f"{folder.name}.zip"
    package.unlink(missing_ok=True)
    output_of(
        "zip",
        "--quiet",
        "--recurse-paths",
        "-6" if order.profile == "release" else "-1",
        package,
        folder.name,
        cwd=stage,
    )
    return package


def main() -> None:
    kinds = {"deb": deb, "tarball": tarball, "wheel": wheel, "zip": windows_zip}
    native = machines.native().debian
    parser = argparse.ArgumentParser(prog="tools/package", description=__doc__, epilog="Example: tools/package deb zip")
    parser.add_argument("kinds", nargs="+", choices=kinds, help="for Debian, any Linux, pip on Linux, or Windows")
    parser.add_argument(
        "--architecture", choices=sorted({native, "arm64"}), default=native, help="of the Linux packages"
    )
    parser.add_argument("--profile", default="release", help="cargo's profile")
    parser.add_argument("--output", type=Path, default=Path(WORKSPACE["target_directory"], "packages"))
    arguments = parser.parse_args()
    os.umask(0o022)
    arguments.output.mkdir(parents=True, exist_ok=True)
    order = Order(machines.MACHINES[arguments.architecture], arguments.profile, arguments.output.resolve())
    for kind in arguments.kinds:
        with tempfile.TemporaryDirectory() as stage:
            print(kinds[kind](Path(stage), order))


if __name__ == "__main__":
    main()
