"""Shares the corpus out among the models, since all of it on each would take hours."""

import re
from dataclasses import replace

from .models import MODELS, Model
from .program import Program


def share(programs: list[Program], model: Model, one_in: int) -> list[Program]:
    """Neighbouring models take different programs."""
    return programs[MODELS.index(model) % one_in :: one_in]


def ordinary(programs: list[Program], model: Model) -> list[Program]:
    core = [program for program in programs if program.is_core]
    large = [program for program in programs if program.is_large]
    others = [program for program in programs if not program.is_core and not program.is_large]
    if model.driver.architecture == "arm64":
        return core + share(others, model, 8)
    return core + share(others, model, 2) + share(large, model, 12)


def quick(programs: list[Program], model: Model) -> list[Program]:
    if model.driver.architecture == "arm64":
        return [program for program in programs if program.name.startswith("bench/")]
    others = [program for program in programs if not program.is_core]
    return [program for program in programs if program.is_core] + share(others, model, 6)


def matching(programs: list[Program], pattern: re.Pattern[str]) -> list[Program]:
    narrowed = (
        replace(program, kernels=[name for name in program.kernels if pattern.search(f"{program.name}/{name}")])
        for program in programs
    )
    return [program for program in narrowed if program.kernels]
