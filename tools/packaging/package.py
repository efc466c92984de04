"""Builds Clinker's packages."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import notices

WINDOWS = "x86_64-pc-windows-gnu"
DEVELOPMENT = Path(os.environ["CLINKER_DEV_DIR"])
CLANG = DEVELOPMENT / "clang"
# The one header that the front end has clang read, by its path from clang's prefix.
HEADER = "lib/clang/22/include/opencl-c-base.h"
MANIFEST = json.loads(Path("icd-json/clinker.json").read_text())
WORKSPACE = json.loads(notices.cargo("metadata", "--no-deps", "--format-version=1"))
VERSION = WORKSPACE["packages"][0]["version"]
COMPLETIONS = {
    "bash": "bash-completion/completions/clinker",
    "fish": "fish/vendor_completions.d/clinker.fish",
    "zsh": "zsh/vendor-completions/_clinker",
}


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def copy_stripped(source: Path, target: Path, strip: str = "strip") -> None:
    output_of(strip, "--strip-unneeded", "-o", place(target), source)
    target.chmod(0o755 if target.parent.name == "bin" else 0o644)


def build(profile: str, target: str | None = None) -> Path:
    notices.cargo("build", "--locked", "--workspace", "--profile", profile, *(["--target", target] if target else []))
    return Path(WORKSPACE["target_directory"], target or "", "debug" if profile == "dev" else profile)


def fill_prefix(prefix: Path, profile: str) -> Path:
    """Lays the command, the library and their documents out as `clinker install` does. Returns the library."""
    built, name = build(profile), MANIFEST["linux"]["library"]
    copy_stripped(built / "clinker", prefix / "bin/clinker")
    copy_stripped(built / name, prefix / "lib/clinker" / name)
    notices.write_own(prefix / "lib/clinker/licences", notices.cargo("-vV").split("host: ")[1].split()[0])
    shutil.copytree("docs", prefix / "share/doc/clinker/docs")
    shutil.copy("README.md", prefix / "share/doc/clinker")
    for shell, path in COMPLETIONS.items():
        place(prefix / "share" / path).write_text(output_of(built / "clinker", "completions", shell))
    return prefix / "lib/clinker" / str(name)


def deb(stage: Path, profile: str, output: Path) -> Path:
    root, linux = stage / "debian/clinker", MANIFEST["linux"]
    library = fill_prefix(root / "usr", profile)
    # Not a conffile: a registration must not outlive its library.
    place(root / linux["vendors_folder"] / linux["vendor_file"]).write_text(f"/{library.relative_to(root)}\n")
    (root / "usr/share/doc/clinker/copyright").write_text(Path("NOTICE").read_text() + Path("LICENSE-MIT").read_text())
    (stage / "debian/control").write_text("Source: clinker\n")
    (root / "DEBIAN").mkdir()
    linked = output_of("dpkg-shlibdeps", "-O", library, root / "usr/bin/clinker", cwd=stage).strip().split("=", 1)[1]
    architecture = output_of("dpkg", "--print-architecture").strip()
    fields = {
        "Package": "clinker",
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": "The Clinker contributors",
        "Section": "libs",
        "Priority": "optional",
        "Installed-Size": sum(file.stat().st_size for file in root.rglob("*")) // 1024,
        "Depends": f"{linked}, libvulkan1, ocl-icd-libopencl1 | libopencl1, clang-22 | clang-23",
        "Recommends": "mesa-vulkan-drivers | vulkan-icd",
        "Provides": "opencl-icd",
        "Description": "OpenCL driver for any GPU with Vulkan\n"
        " Clinker compiles OpenCL C and SPIR-V to Vulkan compute shaders, and runs\n"
        " existing OpenCL programs unchanged.",
    }
    (root / "DEBIAN/control").write_text("".join(f"{name}: {value}\n" for name, value in fields.items()))
    package = output / f"clinker_{VERSION}_{architecture}.deb"
    output_of("dpkg-deb", "--root-owner-group", "--build", root, package)
    return package


def tarball(stage: Path, profile: str, output: Path) -> Path:
    name = f"clinker-{VERSION}-linux-{platform.machine()}"
    home = fill_prefix(stage / name, profile).parent
    # conda-forge's clang finds its libraries by relative paths, and needs only glibc of the system.
    clang = CLANG / "bin/clang-22"
    libraries = [
        Path(path) for path in re.findall(r"=> (.*) \(0x", output_of("ldd", clang)) if path.startswith(str(CLANG))
    ]
    shutil.copy(clang, place(home / "clang/bin/clang-22"))
    shutil.copy(CLANG / HEADER, place(home / "clang" / HEADER))
    for library in libraries:
        shutil.copy(library, home / "clang/lib" / library.name)
    notices.write_conda(home / "licences", CLANG, [clang, *libraries])
    package = output / f"{name}.tar.gz"
    compression = "gzip" if profile == "release" else "gzip --fast"
    output_of("tar", "--create", "--owner=0", "--group=0", "-I", compression, "--file", package, name, cwd=stage)
    return package


def windows_zip(stage: Path, profile: str, output: Path) -> Path:
    folder, built = stage / f"clinker-{VERSION}-windows-x86_64", build(profile, WINDOWS)
    for name in ["clinker.exe", MANIFEST["windows"]["library"]]:
        copy_stripped(built / name, folder / name, "x86_64-w64-mingw32-strip")
    # Zig's program holds all of clang, links nothing else, and acts as clang when its first argument is -cc1.
    zig = DEVELOPMENT / "windows-clang"
    shutil.copy(zig / "zig.exe", place(folder / "clang/bin/clang-22.exe"))
    shutil.copy(CLANG / HEADER, place(folder / "clang" / HEADER))
    notices.write_own(folder / "licences", WINDOWS)
    shutil.copy(zig / "LICENSE", folder / "licences/zig.txt")
    shutil.copy(zig / "LICENSE.TXT", folder / "licences/llvm.txt")
    shutil.copy("/usr/share/doc/mingw-w64-common/copyright", folder / "licences/mingw-w64.txt")
    shutil.copytree("docs", folder / "docs")
    shutil.copy("README.md", folder)
    package = output / f"{folder.name}.zip"
    package.unlink(missing_ok=True)
    output_of(
        "zip", "--quiet", "--recurse-paths", "-6" if profile == "release" else "-1", package, folder.name, cwd=stage
    )
    return package


def main() -> None:
    kinds = {"deb": deb, "tarball": tarball, "zip": windows_zip}
    parser = argparse.ArgumentParser(prog="tools/package", description=__doc__, epilog="Example: tools/package deb zip")
    parser.add_argument("kinds", nargs="+", choices=kinds, help="a Debian package, a Linux archive or a Windows one")
    parser.add_argument("--profile", default="release", help="cargo's profile")
    parser.add_argument("--output", type=Path, default=Path(WORKSPACE["target_directory"], "packages"))
    arguments = parser.parse_args()
    os.umask(0o022)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for kind in arguments.kinds:
        with tempfile.TemporaryDirectory() as stage:
            print(kinds[kind](Path(stage), arguments.profile, arguments.output.resolve()))


if __name__ == "__main__":
    main()
