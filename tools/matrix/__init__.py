"""Compiles a corpus of kernels for many GPUs, on Mesa's real drivers. `tools/drivers` runs it."""
