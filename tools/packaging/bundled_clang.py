"""Links clang.cpp with the static libraries that tools/setup has unpacked, and puts it into a package."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from machines import Machine

MAJOR = 22
SOURCE = Path("tools/packaging/clang.cpp")
# The one header that the front end has clang read, by its path from clang's prefix.
HEADER = f"lib/clang/{MAJOR}/include/opencl-c-base.h"
# The Debian package that has each licence.
LICENCES = {"llvm": f"libclang-{MAJOR}-dev", "zlib": "zlib1g-dev", "zstd": "libzstd-dev"}


def libraries(machine: Machine) -> Path:
    return Path(os.environ["CLINKER_DEV_DIR"], f"clang-libraries-{machine.debian}", "usr")


def prefix(machine: Machine) -> Path:
    return libraries(machine) / f"lib/llvm-{MAJOR}"


def link(machine: Machine, program: Path) -> None:
    llvm = prefix(machine)
    compression = [libraries(machine) / f"lib/{machine.processor}-linux-gnu/lib{name}.a" for name in ["z", "zstd"]]
    archives = [*sorted(llvm.glob("lib/*.a")), *compression]
    options = ["-std=c++17", "-O1", "-DNDEBUG", "-fno-rtti", "-Wall", "-isystem", llvm / "include"]
    # At a fixed address it has no relocations to apply at each start.
    options += ["-no-pie", "-static-libstdc++", "-Wl,--gc-sections,--as-needed,--strip-all"]
    group = ["-Wl,--start-group", *archives, "-Wl,--end-group"]
    subprocess.run([machine.tool("g++"), *map(str, [*options, SOURCE, *group]), "-o", program], check=True)


def build(machine: Machine, folder: Path) -> Path:
    """Gives the program, which is kept in `folder` from one run to the next."""
    folder.mkdir(parents=True, exist_ok=True)
    program, unfinished = folder / machine.debian, folder / f"{machine.debian}.unfinished"
    with (folder / f"{machine.debian}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        changed = max(path.stat().st_mtime for path in [SOURCE, Path(__file__), libraries(machine).parent])
        if not program.exists() or program.stat().st_mtime < changed:
            link(machine, unfinished)
            unfinished.rename(program)
    return program


def copy_header(machine: Machine, home: Path) -> None:
    (home / "clang" / HEADER).parent.mkdir(parents=True)
    shutil.copy(prefix(machine) / HEADER, home / "clang" / HEADER)


def add(machine: Machine, home: Path, work: Path) -> None:
    """Puts it, with its licences, where a driver in the folder `home` looks first."""
    (home / "clang/bin").mkdir(parents=True)
    shutil.copy(build(machine, work), home / f"clang/bin/clang-{MAJOR}")
    copy_header(machine, home)
    for name, package in LICENCES.items():
        shutil.copy(libraries(machine) / "share/doc" / package / "copyright", home / f"licences/{name}.txt")
