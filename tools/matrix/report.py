"""Prints the results as Markdown."""

from collections.abc import Sequence
from statistics import geometric_mean, median

from .figures import Statistics
from .results import KernelResult, ModelResult

CL_FP_FMA = 1 << 5
FAR_LARGER = 1.25


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in cells)


def advertised_row(model: ModelResult) -> list[object]:
    facts, extensions = model.advertised, model.advertised["extensions"].split()
    optional = {
        "double": "cl_khr_fp64" in extensions,
        "half": "cl_khr_fp16" in extensions,
        "fma": int(facts["float_config"]) & CL_FP_FMA,
        "sub-groups": int(facts["sub_groups"]),
        "64-bit atomics": "cl_khr_int64_base_atomics" in extensions,
        "read_write": int(facts["read_write_images"]),
    }
    return [
        model.name,
        model.gpu,
        facts["version"].split()[1] + " " + facts["profile"].removesuffix("_PROFILE").lower(),
        facts["group_items"],
        int(facts["local_bytes"]) >> 10,
        facts["image_width"],
        ", ".join(name for name, has in optional.items() if has),
    ]


def ratio(pairs: list[tuple[int | None, int | None]]) -> str:
    ratios = [ours / theirs for ours, theirs in pairs if ours and theirs]
    return f"{geometric_mean(ratios):.2f}" if ratios else "-"


def compiled_row(model: ModelResult) -> list[object]:
    outcomes: list[str] = [kernel.outcome for kernel in model.kernels]
    pairs = [(kernel.clinker, kernel.rusticl) for kernel in model.kernels if kernel.clinker and kernel.rusticl]
    return [
        model.name,
        *map(outcomes.count, ["compiled", "refused", "failed"]),
        sum(kernel.clinker.spills > 0 for kernel in model.kernels if kernel.clinker),
        len(pairs),
        ratio([(ours.instructions, theirs.instructions) for ours, theirs in pairs]),
        ratio([(ours.registers, theirs.registers) for ours, theirs in pairs]),
        f"{sum(ours.spills for ours, _ in pairs)} / {sum(theirs.spills for _, theirs in pairs)}",
        model.seconds,
    ]


def per_round_row(model: ModelResult) -> list[object]:
    compared = [kernel for kernel in model.kernels if kernel.rusticl]
    ratios = {
        kernel.name.rpartition("/")[2]: kernel.per_round.instructions / kernel.rusticl.instructions
        for kernel in compared
        if kernel.per_round and kernel.rusticl
    }
    worst = max(ratios, key=ratios.__getitem__)
    spilling = [
        kernel.name.rpartition("/")[2]
        for kernel in compared
        if kernel.clinker and kernel.clinker.spills and kernel.rusticl and not kernel.rusticl.spills
    ]
    return [
        model.name,
        f"{len(ratios)} of {len(compared)}",
        f"{geometric_mean(ratios.values()):.2f}",
        f"{median(ratios.values()):.2f}",
        f"{ratios[worst]:.2f}, {worst}",
        sum(one > FAR_LARGER for one in ratios.values()),
        ", ".join(spilling) or "none",
    ]


def kernel_row(kernel: KernelResult) -> list[object]:
    def both(field: str) -> str:
        sides: list[Statistics] = [side for side in (kernel.clinker, kernel.rusticl) if side]
        return " / ".join("-" if getattr(side, field) is None else str(getattr(side, field)) for side in sides)

    reason = f": {kernel.detail}" if kernel.outcome == "refused" else ""
    per_round = kernel.per_round.instructions if kernel.per_round else "-"
    return [kernel.name, both("instructions"), per_round, both("registers"), both("spills"), kernel.outcome + reason]


def print_kernels(model: ModelResult) -> None:
    print(f"{model.name}, as Clinker / rusticl:\n")
    header = ["Kernel", "Instructions", "Clinker's per round", "Registers", "Spills", "Outcome"]
    print(table(header, [*map(kernel_row, model.kernels)]))


def print_failures(models: list[ModelResult]) -> None:
    """Each kind once, with a command that repeats it."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for model in models:
        for fault in model.faults:
            alike.setdefault(fault, []).append((model.name, ""))
        for kernel in model.kernels:
            if kernel.outcome == "failed":
                alike.setdefault(kernel.detail, []).append((model.name, f" --only '{kernel.name}$'"))
    for detail, places in alike.items():
        names = ", ".join(dict.fromkeys(name for name, _ in places))
        print(f"FAILED, {len(places)} in all, on {names}. To repeat the first:")
        print(f"    tools/drivers {''.join(places[0])}\n{detail}\n")


def print_summary(models: list[ModelResult]) -> None:
    if accepted := [model for model in models if model.advertised]:
        header = ["Model", "GPU", "OpenCL", "Group", "Local KiB", "Image", "Has"]
        print(table(header, [*map(advertised_row, accepted)]))
        header = ["Model", "Compiled", "Refused", "Failed", "Spilling", "Compared", "Instructions", "Registers"]
        print(table([*header, "Spills", "Seconds"], [*map(compiled_row, accepted)]))
        print("Instructions and registers are geometric means of Clinker / rusticl, over the compared kernels.\n")
    if counted := [model for model in models if any(kernel.per_round for kernel in model.kernels)]:
        header = ["Model", "Counted", "Mean", "Median", "Worst", f"Above {FAR_LARGER}", "Spills that rusticl avoids"]
        print(table(header, [*map(per_round_row, counted)]))
        print("These are Clinker's instructions over rusticl's, where both have the same loops.")
    for model in models:
        if model.refusal:
            print(f"{model.name} ({model.gpu}) is refused: {model.refusal}")
