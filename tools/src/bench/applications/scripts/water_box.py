"""OpenMM's molecular dynamics of a box of water with long-range forces, against its CPU platform."""

from typing import Any

from harness import Part, measure, options, require

# isort: split
import numpy as np
import openmm
from openmm import app, unit

# In nanometres. The box is made of the one that OpenMM brings, of 3 nm, repeated along each axis.
TILE, TILES = 3, 1 if options.quick else 2
STEPS = 2 if options.quick else 100
FORCE = unit.kilojoule_per_mole / unit.nanometer


def water() -> tuple[Any, Any]:
    """The system, and the positions of its atoms."""
    tile = app.PDBFile(app.__path__[0] + "/data/tip3p.pdb")
    box, positions = app.Modeller(app.Topology(), []), tile.getPositions(asNumpy=True).value_in_unit(unit.nanometer)
    for corner in np.ndindex(TILES, TILES, TILES):
        box.add(tile.topology, (positions + TILE * np.array(corner)) * unit.nanometer)
    box.topology.setUnitCellDimensions([TILE * TILES] * 3)
    field = app.ForceField("tip3p.xml")
    return field.createSystem(box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9), box.positions


def context_on(platform: str, system: Any, positions: Any, properties: dict[str, str]) -> Any:
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.002)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform), properties)
    context.setPositions(positions)
    return context


def part(system: Any, context: Any, precision: str) -> Part:
    def run() -> None:
        context.getIntegrator().step(STEPS)
        context.getState(getEnergy=True)

    def check() -> None:
        state = context.getState(getPositions=True, getForces=True, getEnergy=True)
        reference = context_on("CPU", system, state.getPositions(), {}).getState(getForces=True)
        got, expected = (one.getForces(asNumpy=True).value_in_unit(FORCE) for one in (state, reference))
        error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
        require(error < 2e-3, f"the forces differ from the CPU's by {error:.2g}")
        # A rigid molecule of three atoms has six degrees of freedom.
        kelvin = state.getKineticEnergy() / (system.getNumParticles() * unit.MOLAR_GAS_CONSTANT_R) / unit.kelvin
        require(200 < kelvin < 400, f"the water is at {kelvin:.0f} K")

    return Part(precision, f"{system.getNumParticles()} atoms", run, check, STEPS)


def main() -> None:
    system, positions = water()
    parts: list[Part] = []
    for precision in ["single", "mixed"]:
        try:
            context = context_on("OpenCL", system, positions, {"Precision": precision})
        except openmm.OpenMMException as error:
            # Mixed precision needs doubles.
            if parts and "No compatible OpenCL" in str(error):
                continue
            raise
        context.setVelocitiesToTemperature(300, 1)
        parts.append(part(system, context, precision))
    measure(parts)


main()
