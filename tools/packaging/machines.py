"""The processors that the Linux packages are for, and what programs built for them need of a system."""

import platform
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Every distribution with glibc has these, and a wheel may rely on nothing else.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s)\.so\.\d|ld-linux-.*")


@dataclass(frozen=True)
class Machine:
    debian: str
    processor: str

    @property
    def is_native(self) -> bool:
        return self.processor == platform.machine()

    @property
    def rust_target(self) -> str:
        return f"{self.processor}-unknown-linux-gnu"

    @property
    def emulator(self) -> list[str]:
        """What goes before a program of this machine's, to run it here."""
        return [] if self.is_native else [f"qemu-{self.processor}", "-L", f"/usr/{self.processor}-linux-gnu"]

    def tool(self, name: str) -> str:
        return f"{self.processor}-linux-gnu-{name}"


MACHINES = {machine.debian: machine for machine in [Machine("amd64", "x86_64"), Machine("arm64", "aarch64")]}


def native() -> Machine:
    return next(machine for machine in MACHINES.values() if machine.is_native)


def glibc_needed(files: Iterable[Path]) -> tuple[int, int]:
    """The oldest glibc with which the programs and libraries among `files` run."""
    programs = [file for file in files if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    report = subprocess.check_output(["readelf", "--dynamic", "--version-info", "--wide", *programs], text=True)
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", report):
        if not SYSTEM_LIBRARIES.fullmatch(library):
            raise SystemExit(f"tools/package: a program needs {library}, which the packages do not bring")
    return max((int(major), int(minor)) for major, minor in re.findall(r"Name: GLIBC_(\d+)\.(\d+)", report))
