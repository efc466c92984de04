"""Prints the kernel of a seed. Usage, in tests/: python3 -m random_kernels SEED."""

import sys

from .kernel import kernel, program

print(program(kernel(int(sys.argv[1]))))
