"""Starts Clinker on Mesa's drivers for GPUs that are not here, and compiles applications' kernels. Nothing executes."""

import argparse
import json
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

from . import clinker, corpus, native, report, rounds, rusticl, sampling
from .models import MODELS, Model
from .program import Program
from .results import ModelResult

QUICK_MODELS = ["v3dv:42", "turnip:610", "radv:polaris10", "nvk:e4", "hasvk:0416"]
QUICK_APPLICATIONS = ["bench", "clblast", "pyopencl"]


def parse_arguments() -> argparse.Namespace:
    names = [model.name for model in MODELS]
    parser = argparse.ArgumentParser("tools/drivers", description=__doc__, epilog=f"Models: {', '.join(names)}")
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a model, or a driver for all of its; default: all")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="a few models, without darktable and hashcat")
    size.add_argument("--whole", action="store_true", help="the whole corpus on each model, not a sample")
    size.add_argument("--compared", action="store_true", help="only the kernels that rusticl compiles too")
    size.add_argument("--only", type=re.compile, metavar="PATTERN", help="the matching APPLICATION/PROGRAM/KERNELs")
    parser.add_argument("--kernels", action="store_true", help="print each kernel's figures")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many models to run at once")
    arguments = parser.parse_args()
    wanted = arguments.models or (QUICK_MODELS if arguments.quick else names)
    if unknown := set(wanted) - {*names, *(name.partition(":")[0] for name in names)}:
        parser.error(f"there is no model {min(unknown)}")
    arguments.models = [model for model in MODELS if {model.name, model.name.partition(":")[0]} & set(wanted)]
    return arguments


def choose(programs: list[Program], model: Model, arguments: argparse.Namespace) -> list[Program]:
    if arguments.only:
        return sampling.matching(programs, arguments.only)
    if arguments.compared:
        return [program for program in programs if program.is_core]
    if arguments.whole:
        return programs
    return sampling.quick(programs, model) if arguments.quick else sampling.ordinary(programs, model)


def examine(model: Model, library: Path, programs: list[Program]) -> ModelResult:
    began, result = time.monotonic(), ModelResult(model.name, model.gpu)
    clinker.probe(model, library, result)
    clinker.describe(model, library, result)
    if result.advertised:
        clinker.compile_all(model, library, programs, result)
        rusticl.compare(model, [program for program in programs if program.is_core], result)
        rounds.count(model, library, programs, result)
    result.seconds = round(time.monotonic() - began)
    print(f"{model.name} {'FAILED' if result.has_failed else 'passed'} in {result.seconds} s", file=sys.stderr)
    return result


def main() -> int:
    arguments = parse_arguments()
    libraries = {"amd64": native.build_clinker("amd64", "dev")}
    if any(model.driver.architecture == "arm64" for model in arguments.models):
        # tools/test has built the unoptimised one already.
        libraries["arm64"] = native.build_clinker("arm64", "unoptimised" if arguments.quick else "dev")
    for architecture in libraries:
        native.build(architecture)

    programs = []
    with clinker.for_applications(libraries["amd64"]) as settings:
        for application in QUICK_APPLICATIONS if arguments.quick else corpus.APPLICATIONS:
            programs += corpus.load(application, settings, partial(clinker.list_kernels, libraries["amd64"]))
    chosen = [choose(programs, model, arguments) for model in arguments.models]
    if not all(chosen):
        sys.exit("tools/drivers: no kernel matches")

    with ThreadPoolExecutor(arguments.jobs) as pool:
        own_libraries = [libraries[model.driver.architecture] for model in arguments.models]
        results = list(pool.map(examine, arguments.models, own_libraries, chosen))

    for result in results:
        if arguments.kernels and result.kernels:
            report.print_kernels(result)
    report.print_failures(results)
    report.print_summary(results)
    output = native.TARGET_DIR / "drivers.json"
    output.write_text(json.dumps([asdict(result) for result in results], indent=1))
    tried = len({kernel.name for result in results for kernel in result.kernels})
    print(f"{tried} of {sum(len(one.kernels) for one in programs)} kernels were tried, and none ran. See {output}.")
    return any(result.has_failed for result in results)


sys.exit(main())
