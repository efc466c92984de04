"""Has rusticl, Mesa's own OpenCL, compile the same kernels with the same back end."""

from array import array
from collections.abc import Iterator
from tempfile import NamedTemporaryFile

from . import figures, mesa
from .figures import Statistics
from .models import Model
from .program import Program
from .results import KernelResult, ModelResult
from .worker import Worker

SPIRV_MAGIC = (0x07230203).to_bytes(4, "little")
HEADER_WORDS, OP_ENTRY_POINT, OP_EXECUTION_MODE = 5, 15, 16


def start(model: Model) -> Worker:
    architecture, gallium = model.driver.architecture, model.driver.gallium
    settings = {
        "RUSTICL_ENABLE": gallium,
        "MESA_ROOT": str(mesa.root(architecture)),
        "VK_INSTANCE_LAYERS": mesa.LAYER,
        **figures.DEBUG_SETTINGS.get(gallium, {}),
    }
    return mesa.start(model, mesa.libraries(architecture) / "libRusticlOpenCL.so.1", settings, ["libclc_path"])


def instructions(words: "array[int]") -> Iterator["array[int]"]:
    at = HEADER_WORDS
    while at < len(words):
        yield words[at : at + (words[at] >> 16)]
        at += words[at] >> 16


def isolate(binary: bytes, kernel: str) -> bytes:
    """The SPIR-V in a program binary, with only one entry point: rusticl's output does not say whose a shader is."""
    start = binary.index(SPIRV_MAGIC)
    # The binary gives the length just before the module's kind.
    words = array("I", binary[start : start + int.from_bytes(binary[start - 8 : start - 4], "little")])
    kept, function = words[:HEADER_WORDS], None
    for instruction in instructions(words):
        opcode = instruction[0] & 0xFFFF
        if opcode == OP_ENTRY_POINT:
            if not instruction[3:].tobytes().startswith(f"{kernel}\0".encode()):
                continue
            function = instruction[2]
        if opcode != OP_EXECUTION_MODE or instruction[1] == function:
            kept += instruction
    return kept.tobytes()


def run_front_end(worker: Worker, program: Program) -> bytes | None:
    with NamedTemporaryFile() as binary:
        answer = worker.ask("compile", program.source, f"-cl-kernel-arg-info {program.options}", binary.name)
        return binary.read() if answer.code == 0 else None


def measure(worker: Worker, gallium: str, program: Program, binary: bytes, kernel: KernelResult) -> Statistics | None:
    name = kernel.name.rpartition("/")[2]
    with NamedTemporaryFile(buffering=0) as module:
        module.write(isolate(binary, name))
        answer = worker.ask("build-spirv", module.name)
    if answer.code != 0:
        return None
    if gallium == "zink":
        # It passes the kernel on to the Vulkan driver, at the launch.
        return figures.of_pipeline(worker.ask(*program.launch(name)))
    # The last shader is the one for launches without an offset. Intel's comes in several widths.
    assert kernel.clinker
    shaders = figures.of_debug_output(gallium, answer.output)
    return next((one for one in reversed(shaders) if one.width in (None, kernel.clinker.width)), None)


def compare(model: Model, programs: list[Program], result: ModelResult) -> None:
    """A kernel that rusticl cannot compile has no comparison."""
    named = {f"{program.name}/{name}": program for program in programs for name in program.kernels}
    compiled = [kernel for kernel in result.kernels if kernel.clinker and kernel.name in named]
    waiting = compiled[::-1]
    binaries: dict[str, bytes | None] = {}
    while waiting:
        with start(model) as worker:
            if (opened := worker.ask("open")).code != 0:
                result.faults.append(f"Rusticl does not start:\n{opened.complaint}")
                return
            while waiting and worker.is_alive:
                kernel = waiting.pop()
                program = named[kernel.name]
                if program.name not in binaries:
                    binaries[program.name] = run_front_end(worker, program)
                if binary := binaries[program.name]:
                    kernel.rusticl = measure(worker, model.driver.gallium, program, binary, kernel)
    # One kernel may be past rusticl, but all of several would mean that we no longer understand its output.
    if len(compiled) > 1 and not any(kernel.rusticl for kernel in compiled):
        result.faults.append("Rusticl gave no statistics.")
