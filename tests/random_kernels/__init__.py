"""Random, well-defined kernels that run as those in cases/ do, and the means to check them and cut them down."""
