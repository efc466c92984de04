"""Reads what a shader compiler says of its code."""

import re
from dataclasses import dataclass

from .worker import Answer


@dataclass
class Statistics:
    instructions: int
    registers: int | None
    spills: int
    width: int | None = None
    """The work-items that an instruction serves, where the compiler chooses that."""
    loops: int | None = None
    """Those that are left in the code, where the compiler tells."""


# What each Vulkan driver calls them. Adreno's spills include every other store to private memory.
INSTRUCTIONS = {"instructions", "instruction count"}
REGISTERS = {"vgprs", "gprs", "number of gprs", "registers used", "max live registers"}
SPILLS = {"spills", "spill count", "spilled vgprs", "spilled sgprs", "spills to memory", "stp count", "tmu spills"}
LOOPS = {"loops", "loop count"}
# These have no statistic for loops, so they are made to print what their Gallium twins do.
LOOP_SETTINGS = {"radeonsi": {"RADV_DEBUG": "cs,asm"}, "v3d": {"V3D_DEBUG": "shaderdb"}}


def of_pipeline(answer: Answer) -> Statistics | None:
    """Of the last pipeline that native/statistics.h has printed."""
    if not answer.values("statistics"):
        return None
    pairs = (pair.rpartition("=") for pair in answer.value("statistics").split(";"))
    numbers = {name.lower(): int(value) for name, _, value in pairs}

    def named(names: set[str]) -> list[int]:
        return [value for name, value in numbers.items() if name in names]

    if not named(INSTRUCTIONS) or not named(SPILLS):
        return None
    registers, loops = max(named(REGISTERS), default=None), max(named(LOOPS), default=None)
    return Statistics(named(INSTRUCTIONS)[0], registers, sum(named(SPILLS)), numbers["width"], loops)


def with_loops(gallium: str, answer: Answer) -> Statistics | None:
    """As `of_pipeline`, for a driver that has its `LOOP_SETTINGS`."""
    found = of_pipeline(answer)
    if found and gallium in LOOP_SETTINGS:
        printed = answer.output.split("@statistics ")[-2]
        found.loops = radeon_loops(printed) if gallium == "radeonsi" else of_debug_output(gallium, printed)[-1].loops
    return found


# Gallium's drivers have no such query, so they are made to print, and to compile within the build.
DEBUG_SETTINGS = {
    "asahi": {"AGX_MESA_DEBUG": "shaderdb"},
    "freedreno": {"IR3_SHADER_DEBUG": "cs", "FD_MESA_DEBUG": "serialc"},
    "iris": {"INTEL_DEBUG": "cs"},
    "panfrost": {"BIFROST_MESA_DEBUG": "shaderdb"},
    "radeonsi": {"AMD_DEBUG": "cs,asm"},
    "v3d": {"V3D_DEBUG": "shaderdb,precompile"},
}
LOOP_COUNT, SPILL_COUNT = r"(?P<loops>\d+) loops", r"(?P<spills>\d+):\d+ spills"
SUMMARIES = {
    "asahi": rf"(?P<instructions>\d+) instrs,.* (?P<registers>\d+) gprs,.* {LOOP_COUNT}, {SPILL_COUNT}",
    "iris": rf"SIMD(?P<width>\d+) shader: (?P<instructions>\d+) instructions. {LOOP_COUNT}.* {SPILL_COUNT}",
    "panfrost": rf"(?P<instructions>\d+) instrs,.* {LOOP_COUNT}, {SPILL_COUNT}.* (?P<registers>\d+) registers",
    "v3d": rf"(?P<instructions>\d+) inst,.* {LOOP_COUNT},.* {SPILL_COUNT}",
}


def radeon_loops(listing: str) -> int:
    """The compiler's own listing marks them. In LLVM's, each is a label that branches lead back to."""
    if "logical preds" in listing:
        return listing.count("loop-header")
    passed, targets = set(), set()
    for label, target in re.findall(r"^(BB\d+):|branch\w* (BB\d+)", listing, re.MULTILINE):
        if label:
            passed.add(label)
        elif target in passed:
            targets.add(target)
    return len(targets)


def of_radeon_listings(output: str) -> list[Statistics]:
    # For GCN 1, which LLVM cannot disassemble, the listing is the compiler's own, with its pseudo-instructions.
    instruction = re.compile(r"^\t(?:.* = )?(?!p_|s_code_end)[a-z]+_\w+", re.MULTILINE)
    parts = re.split(r"^VGPRS: (\d+)\nSpilled SGPRs: (\d+)\nSpilled VGPRs: (\d+)", output, flags=re.MULTILINE)
    return [
        Statistics(
            len(instruction.findall(listing)), int(registers), int(scalar) + int(vector), loops=radeon_loops(listing)
        )
        for listing, registers, scalar, vector in zip(*(parts[at:-1:4] for at in range(4)), strict=True)
    ]


def of_adreno_listings(output: str) -> list[Statistics]:
    store = re.compile(r"\bstp\.\w+ .*, (\d+)$", re.MULTILINE)
    parts = re.split(r" prog \S+ (\d+) instr,.*\n.* (\d+) full,.*\n.*\n.* (\d+) loops", output)
    return [
        Statistics(int(instructions), int(registers), sum(map(int, store.findall(listing))), loops=int(loops))
        for listing, instructions, registers, loops in zip(*(parts[at:-1:4] for at in range(4)), strict=True)
    ]


def of_debug_output(gallium: str, output: str) -> list[Statistics]:
    """Of each shader in turn."""
    if gallium == "radeonsi":
        return of_radeon_listings(output)
    if gallium == "freedreno":
        return of_adreno_listings(output)
    summaries = (
        {name: int(value) for name, value in found.groupdict().items()}
        for found in re.finditer(SUMMARIES[gallium], output)
    )
    return [
        Statistics(one["instructions"], one.get("registers"), one["spills"], one.get("width"), one["loops"])
        for one in summaries
    ]
