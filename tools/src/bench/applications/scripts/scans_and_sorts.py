"""PyOpenCL's scans, sorts and reductions, against NumPy."""

from collections.abc import Callable
from typing import Any

from harness import Part, measure, options, require

# isort: split
import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array, bitonic_sort, scan


def main() -> None:
    length = 1 << (12 if options.quick else 24)
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    values = np.random.default_rng(1).integers(0, 1 << 16, length, np.int32)
    keys = values[: length // 4]
    on_device, keys_on_device = array.to_device(queue, values), array.to_device(queue, keys)

    def part(name: str, host: Any, compute: Callable[[], Any], expected: Callable[[], Any]) -> Part:
        def run() -> None:
            compute()
            queue.finish()

        return Part(
            name, f"{len(host)} values", run, lambda: require(np.array_equal(compute().get(), expected()), name)
        )

    def selected() -> Any:
        chosen, count, _ = algorithm.copy_if(on_device, "ary[i] % 3 == 0")
        return chosen[: int(count.get())]

    sums = scan.InclusiveScanKernel(context, np.dtype(np.int32), "a + b", neutral="0")
    radix = algorithm.RadixSort(context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
    bitonic = bitonic_sort.BitonicSort(context)
    low_bits = on_device & 15
    measure(
        [
            part("scan", values, lambda: sums(low_bits, array.empty_like(low_bits)), lambda: np.cumsum(values & 15)),
            part("copy-if", values, selected, lambda: values[values % 3 == 0]),
            part("radix-sort", keys, lambda: radix(keys_on_device, key_bits=16)[0][0], lambda: np.sort(keys)),
            part("bitonic-sort", keys, lambda: bitonic(keys_on_device.copy())[0], lambda: np.sort(keys)),
            part("sum", values, lambda: array.sum(on_device, np.int64), lambda: values.sum(dtype=np.int64)),
        ]
    )


main()
