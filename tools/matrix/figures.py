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


# What each Vulkan driver calls them. Adreno's spills include every other store to private memory.
INSTRUCTIONS = {"instructions", "instruction count"}
REGISTERS = {"vgprs", "gprs", "number of gprs", "registers used", "max live registers"}
SPILLS = {"spills", "spill count", "spilled vgprs", "spilled sgprs", "spills to memory", "stp count", "tmu spills"}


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
    return Statistics(named(INSTRUCTIONS)[0], max(named(REGISTERS), default=None), sum(named(SPILLS)), numbers["width"])


# Gallium's drivers have no such query, so they are made to print, and to compile within the build.
DEBUG_SETTINGS = {
    "asahi": {"AGX_MESA_DEBUG": "shaderdb"},
    "freedreno": {"IR3_SHADER_DEBUG": "cs", "FD_MESA_DEBUG": "serialc"},
    "iris": {"INTEL_DEBUG": "cs"},
    "panfrost": {"BIFROST_MESA_DEBUG": "shaderdb"},
    "radeonsi": {"AMD_DEBUG": "cs,asm"},
    "v3d": {"V3D_DEBUG": "shaderdb,precompile"},
}
SUMMARIES = {
    "asahi": r"(?P<instructions>\d+) instrs,.* (?P<registers>\d+) gprs,.* (?P<spills>\d+):\d+ spills",
    "iris": r"SIMD(?P<width>\d+) shader: (?P<instructions>\d+) instructions.* (?P<spills>\d+):\d+ spills",
    "panfrost": r"(?P<instructions>\d+) instrs,.* (?P<spills>\d+):\d+ spills.* (?P<registers>\d+) registers",
    "v3d": r"(?P<instructions>\d+) inst,.* (?P<spills>\d+):\d+ spills",
}


def of_radeon_listings(output: str) -> list[Statistics]:
    # For GCN 1, which LLVM cannot disassemble, the listing is the compiler's own, with its pseudo-instructions.
    instruction = re.compile(r"^\t(?:.* = )?(?!p_|s_code_end)[a-z]+_\w+", re.MULTILINE)
    parts = re.split(r"^VGPRS: (\d+)\nSpilled SGPRs: (\d+)\nSpilled VGPRs: (\d+)", output, flags=re.MULTILINE)
    return [
        Statistics(len(instruction.findall(listing)), int(registers), int(scalar) + int(vector))
        for listing, registers, scalar, vector in zip(*(parts[at:-1:4] for at in range(4)), strict=True)
    ]


def of_adreno_listings(output: str) -> list[Statistics]:
    store = re.compile(r"\bstp\.\w+ .*, (\d+)$", re.MULTILINE)
    parts = re.split(r" prog \S+ (\d+) instr,.*\n.* (\d+) full,", output)
    return [
        Statistics(int(instructions), int(registers), sum(map(int, store.findall(listing))))
        for listing, instructions, registers in zip(*(parts[at:-1:3] for at in range(3)), strict=True)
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
    return [Statistics(one["instructions"], one.get("registers"), one["spills"], one.get("width")) for one in summaries]
