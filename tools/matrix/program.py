"""One program of the corpus."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Program:
    name: str
    """Its application's, a slash, and its own."""
    source: str
    """The path."""
    options: str
    local_size: Sequence[int]
    """For the kernels that require none."""
    is_core: bool = False
    """Every model compiles it, and so does rusticl."""
    is_large: bool = False
    """A driver takes up to minutes for it."""
    kernels: list[str] = field(default_factory=list)

    def launch(self, kernel: str) -> list[object]:
        """The worker's command. No query says which images must hold integers, so the kernel's text does."""
        source = Path(self.source)
        text = source.read_text()
        text += "".join(source.with_name(name).read_text() for name in re.findall(r'#include "(\w+\.cl)"', text))
        body = re.search(rf"\bvoid\s+{kernel}\s*\(.*?\n}}", text, re.DOTALL)
        integer_images = re.findall(r"_imageui\s*\(\s*(\w+)", body[0] if body else "")
        return ["launch", kernel, *self.local_size, f",{','.join(integer_images)},"]
