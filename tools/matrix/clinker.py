"""Starts Clinker on a model, and has it compile programs."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from . import figures, mesa, native, refusals
from .models import LAVAPIPE, Model
from .program import Program
from .results import KernelResult, ModelResult
from .worker import Answer, Worker

CL_DEVICE_NOT_FOUND = -1
CHECKED = {
    "CLINKER_LOG": "1",
    "CLINKER_VALIDATE": "1",
    "VK_INSTANCE_LAYERS": f"VK_LAYER_KHRONOS_validation:{mesa.LAYER}",
}
# Nothing executes on a shim, so the probes find nothing.
ASSUMED = {"CLINKER_ASSUME_PROBES": "1"}
# Applications then build what they would for a GPU with doubles.
AS_GPU = {"CLINKER_CPU_AS_GPU": "1", "CLINKER_FLUSHED_FP64": "1"}


@contextmanager
def cache() -> Iterator[dict[str, str]]:
    """Settings for a cache in which only the front end's work is shared, among models and among runs."""
    shared = native.KEPT / "source"
    shared.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        Path(folder, "source").symlink_to(shared)
        yield {"CLINKER_CACHE_DIR": folder}


@contextmanager
def start(model: Model, library: Path, settings: dict[str, str]) -> Iterator[Worker]:
    with cache() as folder, mesa.start(model, library, settings | folder) as worker:
        yield worker


def build(worker: Worker, program: Program) -> Answer:
    return worker.ask("build", program.source, f"-cl-kernel-arg-info {program.options}")


@contextmanager
def for_applications(library: Path) -> Iterator[dict[str, str]]:
    """Settings that put an installed application on Clinker. tools/drivers has named its Vulkan driver."""
    with cache() as folder:
        # Given Intel's sub-group functions, it would build programs that only some models can.
        portable = AS_GPU | {"CLINKER_MASK_FEATURES": "sub_groups"}
        yield portable | folder | {"OCL_ICD_VENDORS": str(library), "CLINKER_VALIDATE": "0", "PYOPENCL_NO_CACHE": "1"}


def list_kernels(library: Path, program: Program) -> list[str]:
    with start(LAVAPIPE, library, AS_GPU | ASSUMED) as worker:
        worker.ask("open").expect()
        return [name for name in build(worker, program).expect().value("kernels").split(";") if name]


def probe(model: Model, library: Path, result: ModelResult) -> None:
    """Whatever the real probes find, the driver must compile them, and Vulkan must allow them."""
    with start(model, library, CHECKED) as worker:
        answer = worker.ask("open")
        # A driver may catch its compiler's crash, and Clinker then goes on without the findings.
        if answer.code is not None and not answer.values("uncompiled"):
            answer = worker.finish()
        if answer.code is None or answer.values("uncompiled"):
            result.faults.append(f"The probes fail:\n{answer.complaint}")


def describe(model: Model, library: Path, result: ModelResult) -> None:
    with start(model, library, CHECKED | ASSUMED) as worker:
        opened = worker.ask("open")
        if opened.code == 0:
            lines = worker.ask("describe").expect().output.splitlines()
            result.advertised = dict(line[1:].split(" ", 1) for line in lines if line.startswith("@"))
            if model.refusal:
                result.faults.append("The device is accepted, though it should not be.")
        elif opened.code == CL_DEVICE_NOT_FOUND and (reason := re.search(r'skipping ".*": (.+)', opened.output)):
            result.refusal = reason[1]
            if not model.refusal or not re.search(model.refusal, reason[1]):
                result.faults.append(f"The device is refused: {reason[1]}")
        else:
            result.faults.append(f"Clinker does not start:\n{opened.complaint}")


def try_kernel(worker: Worker, program: Program, built: Answer, name: str, advertised: dict[str, str]) -> KernelResult:
    whole_name = f"{program.name}/{name}"
    if built.code != 0:
        answer, excuse = built, refusals.of_build(built, advertised)
    else:
        answer = worker.ask(*program.launch(name))
        if answer.code == 0:
            if found := figures.of_pipeline(answer):
                return KernelResult(whole_name, "compiled", clinker=found)
            return KernelResult(whole_name, "failed", "The driver told of no pipeline.")
        excuse = refusals.of_launch(name, built, answer, advertised)
    return KernelResult(whole_name, "refused" if excuse else "failed", excuse or answer.complaint)


def compile_all(model: Model, library: Path, programs: list[Program], result: ModelResult) -> None:
    waiting = [(program, name) for program in reversed(programs) for name in reversed(program.kernels)]
    # A crash costs one kernel, and a new process goes on with the next.
    while waiting:
        with start(model, library, CHECKED | ASSUMED) as worker:
            worker.ask("open").expect()
            loaded = None
            while waiting and worker.is_alive:
                (program, name), began = waiting.pop(), time.monotonic()
                if program is not loaded:
                    loaded, built = program, build(worker, program)
                result.kernels.append(try_kernel(worker, program, built, name, result.advertised))
                result.kernels[-1].seconds = round(time.monotonic() - began, 2)
            if worker.is_alive and (ending := worker.finish()).code is None:
                result.faults.append(f"The process does not exit well:\n{ending.complaint}")
