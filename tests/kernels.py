"""Builds and runs small kernels through PyOpenCL."""

import warnings

import numpy as np
import pyopencl as cl


def build(queue, source, options=""):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        # PyOpenCL strips the quotes from a string of options, and leaves those in a list alone.
        return cl.Program(queue.context, source).build([options])


def build_log(queue, program):
    return program.get_build_info(queue.device, cl.program_build_info.LOG)


def run(queue, program, *arguments, items=1, group=None):
    """Runs the kernel `k`. Arrays are copied to the device and back."""
    flags = cl.mem_flags.COPY_HOST_PTR
    passed = [cl.Buffer(queue.context, flags, hostbuf=x) if isinstance(x, np.ndarray) else x for x in arguments]
    cl.Kernel(program, "k")(queue, (items,), group and (group,), *passed)
    for array, buffer in zip(arguments, passed, strict=True):
        if isinstance(array, np.ndarray):
            cl.enqueue_copy(queue, array, buffer)


def value(queue, body, before="", options=""):
    """What `body` leaves in `a[0]`, where `a` starts as the longs 0, 1, 2 and so on."""
    numbers = np.arange(16, dtype=np.int64)
    run(queue, build(queue, f"{before}\nkernel void k(global long *a) {{ {body} }}", options), numbers)
    return numbers[0]
