"""Runs random kernels on a device and in the translator's interpreter, and cuts down those that differ."""

import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyopencl as cl

from . import marks
from .kernel import kernel, program

INPUT = (np.arange(1024) * 2654435761).astype(np.uint32)


class Checker:
    def __init__(self, queue: cl.CommandQueue, interpreter: Path):
        self.queue, self.interpreter = queue, interpreter

    def expected(self, source: str) -> dict[str, list[int]]:
        done = subprocess.run([self.interpreter], input=source, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ValueError(f"the interpreter refuses it: {done.stderr}")
        return {name: list(map(int, words)) for name, *words in map(str.split, done.stdout.splitlines())}

    def output(self, built: cl.Program, name: str) -> list[int]:
        words = np.zeros_like(INPUT)
        buffers = [cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=each) for each in (words, INPUT)]
        cl.Kernel(built, name)(self.queue, (64,), (16,), *buffers)
        cl.enqueue_copy(self.queue, words, buffers[0])
        return list(words.tolist())

    def faults(self, source: str) -> dict[str, str]:
        """What is wrong with each kernel that fails."""
        found, built = {}, None
        for name, expected in self.expected(source).items():
            try:
                built = built or cl.Program(self.queue.context, source).build("-cl-std=CL3.0 -w")
                output = self.output(built, name)
            except cl.Error as error:
                found[name] = str(error)
                continue
            if output != expected:
                at = next(at for at, word in enumerate(output) if word != expected[at])
                found[name] = f"out[{at}] is {output[at]}, not {expected[at]}"
        return found

    def fails(self, marked: str) -> bool:
        try:
            return bool(self.faults(program(marked)))
        except ValueError:
            # It has lost a label or a function that it needs.
            return False

    def report(self, marked: str) -> str:
        """The smallest form of a failing kernel, with its fault."""
        source = program(marks.shrunk(marked, self.fails))
        return f"{source}// {', '.join(self.faults(source).values())}\n"

    def failing(self, seeds: Iterable[int]) -> Iterator[tuple[int, str]]:
        """Each failing seed with its fault. They share a program, and so a start of clang."""
        seeds_by_name = {f"seed{seed}": seed for seed in seeds}
        source = program(*(kernel(seed, name) for name, seed in seeds_by_name.items()))
        return ((seeds_by_name[name], fault) for name, fault in self.faults(source).items())
