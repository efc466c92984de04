"""Expressions against their exact values. They find what a driver's optimiser rewrites wrongly."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

EXPRESSIONS_PER_CASE = 50
CASES_PER_TEST = 8


def is_same(got, wanted):
    return got.tobytes() == wanted.tobytes() or np.isnan(got) and np.isnan(wanted)


@pytest.fixture(autouse=True)
def quiet_overflow():
    with np.errstate(all="ignore"):
        yield


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        option = metafunc.config.getoption
        cases = (option("expressions") or (24_000 if option("full") else 1_600)) // EXPRESSIONS_PER_CASE
        metafunc.parametrize("seed", range(option("first_seed"), option("first_seed") + max(cases, 1), CASES_PER_TEST))


def test_random_expressions_have_their_exact_values(check_random, seed):
    check_random("expressions", seed, CASES_PER_TEST)


# The driver knows the local size, and so finds these to be constant where the translator does not.
FOUND_CONSTANTS = {
    "0": 0.0,
    "(float)get_local_id(1)": 0.0,
    "-(float)get_local_id(1)": -0.0,
    "get_local_id(1) ? x : -0.0f": -0.0,
    "get_local_id(1) ? x : INFINITY": np.inf,
    "x <= x - NAN": 0.0,
}
USES = {
    "z / x": np.divide,
    "x / z": lambda z, x: x / z,
    "z / (x == 0)": lambda z, x: z / np.float32(x == 0),
    "z * x": np.multiply,
    "z - x": np.subtract,
    "fmax(z, -1 - x * x)": lambda z, x: np.fmax(z, -1 - x * x),
}


@pytest.mark.parametrize("constant", FOUND_CONSTANTS)
def test_a_constant_that_only_the_driver_finds_keeps_its_meaning(queue, constant):
    stores = "".join(f"*out++ = {use};" for use in USES)
    source = f"""kernel void test(global float *out) {{
        out += get_global_id(0) * {len(USES)};
        float x = *out, z = {constant};
        {stores}
    }}"""
    inputs = np.array([-8, 8, 0, -0.0, np.inf, -np.inf, np.nan], np.float32)
    cells = cl_array.to_device(queue, inputs.repeat(len(USES)))
    cl.Program(queue.context, source).build().test(queue, inputs.shape, inputs.shape, cells.data)
    for x, results in zip(inputs, cells.get().reshape(len(inputs), -1), strict=True):
        for use, got in zip(USES, results, strict=True):
            assert is_same(got, USES[use](np.float32(FOUND_CONSTANTS[constant]), x)), f"{use} is {got} for {x}"
