"""The other end of native/worker.c."""

import re
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

NOISE = re.compile(r"@statistics |@image |clinker: clSetKernelArg: the size")


@dataclass
class Answer:
    output: str
    """All that the worker and the drivers printed."""
    code: int | None
    """OpenCL's, or none if the process has ended."""

    def values(self, name: str) -> list[str]:
        start = f"@{name} "
        return [line.removeprefix(start) for line in self.output.splitlines() if line.startswith(start)]

    def value(self, name: str) -> str:
        return self.values(name)[-1]

    @property
    def complaint(self) -> str:
        """The output without the figures, and without the worker's search for the arguments' sizes."""
        lines = [line for line in self.output.splitlines() if line and not NOISE.match(line)]
        return "\n".join(lines if len(lines) <= 20 else [*lines[:12], "...", *lines[-7:]])

    def expect(self) -> "Answer":
        if self.code != 0:
            raise RuntimeError(f"the worker cannot go on:\n{self.complaint}")
        return self


class Worker:
    """One process with an open OpenCL driver."""

    def __init__(self, command: Sequence[str], environment: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, env=environment, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, errors="replace"
        )

    @property
    def is_alive(self) -> bool:
        """Whether no answer has told of its end."""
        return self.process.returncode is None

    def ask(self, *words: object) -> Answer:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            print(*words, sep="\t", file=self.process.stdin, flush=True)
        lines: list[str] = []
        for line in self.process.stdout:
            if line.startswith("@done "):
                return Answer("".join(lines), int(line.split()[1]))
            lines.append(line)
        return Answer("".join(lines) + self._ending(), None)

    def finish(self) -> Answer:
        """Lets the process exit as an application does."""
        output, _ = self.process.communicate(timeout=120)
        return Answer(output, 0) if self.process.returncode == 0 else Answer(output + self._ending(), None)

    def _ending(self) -> str:
        status = self.process.wait()
        if status == -signal.SIGALRM:
            return "The process hung.\n"
        return f"The process ended with {signal.Signals(-status).name if status < 0 else status}.\n"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        with suppress(BrokenPipeError):
            self.process.__exit__(None, None, None)
