"""What was found of each model."""

from dataclasses import dataclass, field
from typing import Literal

from .figures import Statistics


@dataclass
class KernelResult:
    name: str
    """Its program's, a slash, and its own."""
    outcome: Literal["compiled", "refused", "failed"]
    detail: str = ""
    clinker: Statistics | None = None
    rusticl: Statistics | None = None
    per_round: Statistics | None = None
    """Clinker's, with as many loops as rusticl's."""
    seconds: float = 0
    """Clinker's and the driver's. A program's build counts for its first kernel."""


@dataclass
class ModelResult:
    name: str
    gpu: str
    advertised: dict[str, str] = field(default_factory=dict)
    refusal: str | None = None
    """Why Clinker left the device out."""
    faults: list[str] = field(default_factory=list)
    """Those that belong to no kernel."""
    kernels: list[KernelResult] = field(default_factory=list)
    seconds: int = 0

    @property
    def has_failed(self) -> bool:
        return bool(self.faults) or any(kernel.outcome == "failed" for kernel in self.kernels)
