"""The wheel's `clinker` command, which only starts the real one."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin/clinker"
    os.execv(program, [str(program), *sys.argv[1:]])
