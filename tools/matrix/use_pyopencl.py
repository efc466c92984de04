"""Makes PyOpenCL generate each kind of its kernels."""

import numpy as np
import pyopencl as cl
import pyopencl.algorithm
import pyopencl.array
import pyopencl.bitonic_sort
import pyopencl.clmath
import pyopencl.clrandom
import pyopencl.scan


def use(queue: cl.CommandQueue) -> None:
    for dtype in [np.int8, np.int32, np.int64, np.float32, np.float64]:
        numbers = cl.array.zeros(queue, 1 << 14, dtype)
        _ = numbers * numbers + numbers / 3
        cl.array.dot(numbers, numbers)
        cl.array.max(numbers)
        if dtype != np.int8:
            cl.scan.InclusiveScanKernel(queue.context, np.dtype(dtype), "a + b", neutral="0")
    for dtype in [np.float32, np.float64, np.complex64]:
        numbers = cl.array.zeros(queue, 1 << 14, dtype)
        _ = cl.clmath.exp(numbers) ** cl.clmath.sin(numbers)
    keys = cl.array.zeros(queue, 1 << 10, np.int32)
    cl.algorithm.copy_if(keys, "ary[i] % 3 == 0")
    cl.algorithm.RadixSort(queue.context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
    cl.bitonic_sort.BitonicSort(queue.context)(keys[:16])
    for generator in [cl.clrandom.PhiloxGenerator, cl.clrandom.ThreefryGenerator]:
        generator(queue.context, seed=1).normal(queue, 1 << 10, np.float32)


use(cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1])))
