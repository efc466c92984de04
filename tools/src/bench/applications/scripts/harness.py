"""What the applications' scripts share: their options, the timing, and the answer that `clinker bench` reads."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

STARTED = time.perf_counter()
# In seconds. A GPU that has rested while the program compiled may take one to raise its clock.
FIRST_WARM_UP, WARM_UP, SAMPLING = 1.5, 0.2, 0.2

parser = argparse.ArgumentParser()
parser.add_argument("--quick", action="store_true")
parser.add_argument("--rounds", type=int, help="do each part this often, and neither sample nor check it")
options = parser.parse_args()


@dataclass
class Part:
    name: str
    size: str
    # Does the work, and returns when the device has finished it.
    run: Callable[[], object]
    check: Callable[[], None]
    # How many steps one run has.
    work: int = 1


def require(is_right: object, what: str) -> None:
    if not is_right:
        sys.exit(f"wrong result: {what}")


def repeat(part: Part, least: int, span: float) -> list[float]:
    seconds: list[float] = []
    while len(seconds) < least or (not options.quick and sum(seconds) < span):
        start = time.perf_counter()
        part.run()
        seconds.append(time.perf_counter() - start)
    return seconds


def samples(name: str, size: str, seconds: list[float], work: int = 1) -> dict[str, Any]:
    return {"part": name, "kind": "steady", "work": work, "size": size, "seconds": seconds}


def answer(run: float, parts: list[dict[str, Any]]) -> None:
    print("\n" + json.dumps({"run": run, "parts": parts}))


def measure(parts: list[Part]) -> None:
    for part in parts:
        part.run()
    run = time.perf_counter() - STARTED
    measured: list[dict[str, Any]] = []
    for part in parts:
        if options.rounds:
            repeat(part, options.rounds, 0)
        else:
            repeat(part, 2, WARM_UP if measured else FIRST_WARM_UP)
            measured.append(samples(part.name, part.size, repeat(part, 1 if options.quick else 7, SAMPLING), part.work))
    # Last, since the device would rest meanwhile.
    for part in [] if options.rounds else parts:
        part.check()
    answer(run, measured)
