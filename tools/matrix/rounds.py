"""Counts Clinker's instructions with the loops that rusticl's code has, so that each counts one round on both sides.

A loop that only one side unrolls would otherwise count once here and many times there.
"""

from pathlib import Path

from . import clinker, figures, mesa
from .models import Model
from .program import Program
from .results import KernelResult, ModelResult

# Tried in turn, until a kernel has as many loops as rusticl's. None has the copies of loops that do several rounds at
# once. Rusticl passes no hint on, so without ours the same unroller decides for both.
WAYS = [
    {"CLINKER_TUNING": "overlapped-loads=0", "LOOP_HINTS": "none"},
    {"CLINKER_TUNING": "overlapped-loads=0"},
    {"CLINKER_TUNING": "overlapped-loads=0,expanded-instructions=0", "LOOP_HINTS": "none"},
    {"CLINKER_TUNING": "overlapped-loads=0", "LOOP_HINTS": "all"},
]


def count(model: Model, library: Path, programs: list[Program], result: ModelResult) -> None:
    """A kernel that gets rusticl's loops in no way has no such count."""
    named = {f"{program.name}/{name}": program for program in programs for name in program.kernels}
    settings = (
        clinker.ASSUMED | {"VK_INSTANCE_LAYERS": mesa.LAYER} | figures.LOOP_SETTINGS.get(model.driver.gallium, {})
    )
    waiting = [kernel for kernel in result.kernels if kernel.rusticl and kernel.rusticl.loops is not None]
    for way in WAYS:
        if waiting:
            try_way(model, library, settings | way, [(named[kernel.name], kernel) for kernel in waiting])
        waiting = [kernel for kernel in waiting if not kernel.per_round]


def try_way(model: Model, library: Path, settings: dict[str, str], kernels: list[tuple[Program, KernelResult]]) -> None:
    with clinker.start(model, library, settings) as worker:
        worker.ask("open").expect()
        loaded = None
        for program, kernel in kernels:
            if program is not loaded:
                clinker.build(worker, loaded := program)
            answer = worker.ask(*program.launch(kernel.name.rpartition("/")[2]))
            ours = figures.with_loops(model.driver.gallium, answer)
            if (
                ours
                and kernel.rusticl
                and ours.loops == kernel.rusticl.loops
                and kernel.rusticl.width in (None, ours.width)
            ):
                kernel.per_round = ours
