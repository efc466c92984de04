"""PyOpenCL's arrays and algorithms against NumPy. Their kernels are generated, and unlike hand-written ones."""

import numpy as np
import pyopencl as cl
import pyopencl.algorithm
import pyopencl.array as cl_array
import pyopencl.clmath
import pyopencl.clrandom
import pyopencl.scan
import pyopencl.tools
import pytest
from numpy.testing import assert_allclose, assert_array_equal

# Not a multiple of any work-group size.
LENGTH = 100_003
TYPES = [np.int8, np.int16, np.int32, np.int64, np.float32, np.float64]


def sample(dtype, seed=0):
    return np.random.default_rng(seed).integers(1, 100, LENGTH).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic(queue, dtype):
    a, b = sample(dtype, 1), sample(dtype, 2)
    device_a, device_b = cl_array.to_device(queue, a), cl_array.to_device(queue, b)
    assert_array_equal((device_a * device_b + device_a - device_b).get(), a * b + a - b)
    assert_array_equal((device_a[5:-2] + device_b[7:]).get(), a[5:-2] + b[7:])
    assert_array_equal(cl_array.if_positive(device_a > device_b, device_a, device_b).get(), np.maximum(a, b))
    assert_allclose((device_a.astype(np.float32) / device_b.astype(np.float32)).get(), a / b, rtol=4e-7)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex64, 1e-5), (np.complex128, 1e-13)])
def test_complex_numbers(queue, dtype, tolerance):
    z = ((sample(np.float64, 1) + 1j * sample(np.float64, 2)) / 50).astype(dtype)
    device = cl_array.to_device(queue, z)
    assert_allclose((cl.clmath.exp(device) * device / device.conj()).get(), np.exp(z) * z / z.conj(), rtol=tolerance)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_reductions(queue, dtype):
    a, signs = sample(dtype), sample(dtype, 1) % 3 - 1
    a[777], a[-1] = -5, 500
    device = cl_array.to_device(queue, a)
    # The sums stay below 2^24, so they are exact in any order.
    assert cl_array.sum(device).get() == a.sum()
    assert cl_array.dot(device, cl_array.to_device(queue, signs)).get() == a.dot(signs)
    assert (cl_array.min(device).get(), cl_array.max(device).get()) == (-5, 500)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_scans(queue, dtype):
    a = sample(dtype)
    inclusive = cl.scan.InclusiveScanKernel(queue.context, dtype, "a + b", neutral="0")
    exclusive = cl.scan.ExclusiveScanKernel(queue.context, dtype, "a + b", neutral="0")
    assert_array_equal(inclusive(cl_array.to_device(queue, a)).get(), np.cumsum(a))
    assert_array_equal(exclusive(cl_array.to_device(queue, a)).get(), np.cumsum(a) - a)


def test_filtering(queue):
    a = sample(np.int32)
    kept, count, _ = cl.algorithm.copy_if(cl_array.to_device(queue, a), "ary[i] % 3 == 0")
    assert_array_equal(kept.get()[: count.get()], a[a % 3 == 0])


def test_radix_sort(queue):
    a = np.random.default_rng(0).integers(0, 2**16, LENGTH, dtype=np.int32)
    sort = cl.algorithm.RadixSort(queue.context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
    (result,), _ = sort(cl_array.to_device(queue, a), key_bits=16)
    assert_array_equal(result.get(), np.sort(a))


def test_random_numbers(queue):
    values = cl.clrandom.PhiloxGenerator(queue.context, seed=1).normal(queue, LENGTH, np.float32).get()
    assert abs(values.mean()) < 0.02 and abs(values.std() - 1) < 0.02


def test_the_last_id_of_the_largest_work_group(queue):
    size = queue.device.max_work_group_size
    source = (
        f"kernel void k(global uint *p) {{ uint i = get_local_id(0); p[i] = i % {size - 1} + (i + 1) / {size} * 7; }}"
    )
    numbers = cl_array.zeros(queue, size, np.uint32)
    cl.Program(queue.context, source).build().k(queue, (size,), (size,), numbers.data)
    assert list(numbers.get()) == [*range(size - 1), 7]


def test_a_failed_build_shows_the_compilers_message(queue):
    with pytest.raises(cl.RuntimeError, match="undeclared identifier 'missing'"):
        cl.Program(queue.context, "kernel void k(global int *p) { *p = missing; }").build()


def test_coarse_grain_shared_memory(queue):
    numbers = cl.SVM(cl.csvm_empty(queue.context, 1000, np.int32))
    with numbers.map_rw(queue) as mapped:
        mapped[:] = range(1000)
    program = cl.Program(queue.context, "kernel void twice(global int *p) { p[get_global_id(0)] *= 2; }").build()
    program.twice(queue, (1000,), None, numbers)
    with numbers.map_ro(queue) as mapped:
        assert list(mapped) == list(range(0, 2000, 2))


def test_fine_grain_shared_memory(queue):
    numbers = cl.fsvm_empty(queue.context, 1000, np.int32)
    numbers[:] = range(1000)
    program = cl.Program(queue.context, "kernel void negate(global int *p) { p[get_global_id(0)] *= -1; }").build()
    program.negate(queue, (1000,), None, cl.SVM(numbers)).wait()
    assert list(numbers) == list(range(0, -1000, -1))


def test_arrays_from_a_pool_of_shared_memory(queue):
    pool = cl.tools.SVMPool(cl.tools.SVMAllocator(queue.context, alignment=0, queue=queue))
    numbers = cl_array.to_device(queue, np.arange(1000, dtype=np.int32), allocator=pool)
    assert cl_array.sum(numbers * 3 + numbers).get() == 4 * sum(range(1000))
