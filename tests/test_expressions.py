"""Random expressions against their exact values. They find what a driver's optimiser rewrites wrongly."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from random_expression import TYPES, VARIABLES, Expression, Generator, variable

ITEMS = 256
GROUP = 4
EXPRESSIONS_PER_KERNEL = 50
KERNELS_PER_SEED = 8
EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


class Checker:
    """Each variable is a row of 64-bit cells. `c` is the same throughout a work-group, as a driver can see."""

    def __init__(self, queue, seed):
        self.queue = queue
        kinds = [kind for kind in TYPES if kind not in EXTENSIONS or EXTENSIONS[kind] in queue.device.extensions]
        # The widths that a device computes in come more often.
        kinds += ["int", "uint", "long", "ulong", "float", "float"]
        self.generator = Generator(seed, kinds)
        self.inputs = {}
        for kind in dict.fromkeys(kinds):
            for name in VARIABLES:
                values = [self.generator.value(kind) for _ in range(ITEMS)]
                self.inputs[f"{name}_{kind}"] = [values[i // GROUP if name == "c" else i] for i in range(ITEMS)]
        cells = np.zeros((len(self.inputs), ITEMS), np.uint64)
        for row, (name, values) in zip(cells, self.inputs.items(), strict=True):
            contents(row, name[2:])[:] = values
        self.cells = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=cells)

    def load(self, name):
        """Volatile, so that no expression shares work with another."""
        row, item = list(self.inputs).index(name), f"get_group_id(0) * {GROUP}" if name[0] == "c" else "i"
        return f"{name[2:]} {name} = *(global volatile {name[2:]} *)(in + {row * ITEMS} + {item});"

    def run(self, expressions):
        lines = ["#pragma OPENCL FP_CONTRACT OFF"]
        lines += [f"#pragma OPENCL EXTENSION {name} : enable" for name in EXTENSIONS.values()]
        lines += ["kernel void test(global ulong *out, global ulong *in) {", "size_t i = get_global_id(0);"]
        for row, each in enumerate(expressions):
            loads = " ".join(map(self.load, sorted(each.variables())))
            lines.append(f"{{ {loads} *(global {each.kind} *)(out + {row * ITEMS} + i) = {each}; }}")
        cells = np.zeros((len(expressions), ITEMS), np.uint64)
        output = cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=cells)
        program = cl.Program(self.queue.context, "\n".join([*lines, "}"])).build("-w")
        program.test(self.queue, (ITEMS,), (GROUP,), output, self.cells)
        cl.enqueue_copy(self.queue, cells, output)
        return [contents(row, each.kind) for row, each in zip(cells, expressions, strict=True)]

    def faults(self, expressions):
        """Each wrong expression, with a description of its first wrong value."""
        for each, results in zip(expressions, self.run(expressions), strict=True):
            for item, (got, wanted) in enumerate(zip(results, each.values(self.inputs), strict=True)):
                if wanted is not None and not is_same(got, wanted):
                    given = ", ".join(f"{name} = {self.inputs[name][item]}" for name in sorted(each.variables()))
                    yield each, f"{each} is {got}, not {wanted}, with {given}"
                    break

    def shrunk(self, fault):
        """The description of the simplest part of a wrong expression that is still wrong."""
        while simpler := sorted(fault[0].simpler(), key=lambda each: len(str(each))):
            if not (found := next(self.faults(simpler), None)):
                break
            fault = found
        return fault[1]

    def check_kernel(self):
        self.generator.specialise()
        expressions = [self.generator.expression() for _ in range(EXPRESSIONS_PER_KERNEL)]
        return [self.shrunk(fault) for fault in self.faults(expressions)]


def contents(cells, kind):
    return cells.view(TYPES[kind]).reshape(ITEMS, -1)[:, 0]


def is_same(got, wanted):
    if isinstance(wanted, int):
        return int(got) == wanted
    return got.tobytes() == wanted.tobytes() or np.isnan(got) and np.isnan(wanted)


@pytest.fixture(autouse=True)
def quiet_overflow():
    with np.errstate(all="ignore"):
        yield


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        option = metafunc.config.getoption
        count = option("expressions") or (24_000 if option("full") else 1_600)
        seeds = max(count // (EXPRESSIONS_PER_KERNEL * KERNELS_PER_SEED), 1)
        metafunc.parametrize("seed", range(option("first_seed"), option("first_seed") + seeds))


def test_random_expressions_have_their_exact_values(queue, seed):
    checker = Checker(queue, seed)
    faults = [fault for _ in range(KERNELS_PER_SEED) for fault in checker.check_kernel()]
    assert not faults, "\n".join(faults)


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


def test_a_wrong_value_is_found_and_cut_down(queue):
    checker = Checker(queue, 0)
    mistaken = Expression("int", "~{}", lambda _, x: -x, (variable("a", "int"),))
    whole = Expression("int", "{} ^ {}", lambda _, x, y: x ^ y, (variable("b", "int"), mistaken))
    (fault,) = checker.faults([variable("c", "long"), whole])
    assert checker.shrunk(fault).startswith("(int)(~a_int) is ")
