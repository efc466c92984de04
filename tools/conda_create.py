"""Makes a conda-forge environment where there is no conda program. Usage: conda_create.py PREFIX PACKAGE..."""

import asyncio
import sys
from pathlib import Path

import rattler


async def create(prefix: Path, packages: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(create(Path(sys.argv[1]), sys.argv[2:]))
