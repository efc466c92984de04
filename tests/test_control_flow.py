"""Flow that is wider or deeper than a driver nests."""

import numpy as np
import pyopencl as cl
import pytest


def arms(count, text, between=""):
    return between.join(text.replace("@", str(at)) for at in range(count))


def loops(count, inside):
    opening = arms(count, "for (int i@ = 0; i@ < 1 + (key == @); i@++) { found += 3 * @ * i@;")
    return opening + inside + "}" * count


# Each sets `found` to three times `key`, or stores that and returns.
SHAPES = {
    "switch": lambda n: f"switch (key) {{ {arms(n, 'case @: found = keys[@] * 3; break;')} }}",
    "switch-that-returns": lambda n: f"switch (key) {{ {arms(n, 'case @: *mine = keys[@] * 3; return;')} }}",
    "switch-that-falls": lambda n: f"found = 3 * {n}; switch (key) {{ {arms(n, 'case @: found -= keys[3];')} }}",
    "switch-in-a-loop": lambda n: (
        f"for (int i = 0; i < keys[3]; i++) switch (key) {{ {arms(n, 'case @: found += keys[@]; continue;')} }}"
    ),
    "else-if": lambda n: arms(n, "if (key == keys[@]) *mine = @ * 3;", " else ") + " return;",
    "returns": lambda n: arms(n, "if (key == keys[@]) { *mine = @ * 3; return; }"),
    "breaks": lambda n: f"for (;; key--) {{ {arms(n, 'if (key == keys[@]) { found = keys[@] * 3; break; }')} }}",
    "breaks-before-a-break": lambda n: (
        f"for (;; key--) if (key < {n}) {{ {arms(n, 'if (key == keys[@]) { *mine = @ * 3; break; }')} break; }} return;"
    ),
    "returns-in-loops": lambda n: arms(n, "for (int i = 0; i < keys[2]; i++) if (key + i == @ + 1) {*mine = 3 * key; if (i) return;}"),
    "unrolled": lambda n: f"\n#pragma unroll\nfor (int i = 0; i < {n}; i++) if (key == keys[i]) {{ found = i * 3; break; }}",
    "unrolled-with-two-bounds": lambda n: f"\n#pragma unroll\nfor (int i = 0; i < {n} && i < key; i++) found += keys[3];",
    "unrolled-over-an-array": lambda n: (
        f"int a[{n}];\n#pragma unroll\nfor (int i = 0; i < key; i++) a[i] = 3 * i + 3;\nif (key) found = a[key - 1];"
    ),
    "states": lambda n: (
        f"switch (key) {{ {arms(n, 'case @: goto state@;')} }}"
        + "".join(f"state{at}: if (found == 3 * key) goto end; found += keys[3];"
                  f"if (found & 1) goto state{at * 7 % n}; if (found & 2) goto state{at // 2};" for at in range(n))
        + "goto state0; end:;"
    ),
    # Clang allows 256 brackets.
    "nested-ifs": lambda n: arms(min(n, 200), "if (key > @) { found += keys[3];") + "found = 3 * key;" + "}" * min(n, 200),
    "nested-loops": lambda n: loops(min(n, 40), "found += keys[0];") + "if (key >= 40) found = 3 * key;",
}  # fmt: skip


def built(queue, body):
    source = f"""kernel void test(global int *out, global const int *keys) {{
        global int *mine = out + get_global_id(0);
        int key = keys[get_global_id(0)], found = 0;
        {body}
        *mine = found;
    }}"""
    return cl.Program(queue.context, source).build("-w")


def output(queue, program, count, local_size=None):
    arrays = np.full(count, -1, np.int32), np.arange(count, dtype=np.int32)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    program.test(queue, (count,), local_size, *buffers)
    cl.enqueue_copy(queue, arrays[0], buffers[0])
    return arrays[0].tolist()


@pytest.mark.parametrize("count", [20, 100, pytest.param(300, marks=pytest.mark.full)])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_arm_runs(queue, shape, count):
    assert output(queue, built(queue, SHAPES[shape](count)), count) == [3 * key for key in range(count)]


def test_loops_with_a_barrier_nest_deeply(queue):
    body = loops(20, "barrier(CLK_GLOBAL_MEM_FENCE);")
    assert output(queue, built(queue, body), 20, (1,)) == [3 * key for key in range(20)]


def test_loops_with_a_barrier_past_the_limit_fail_the_build(queue):
    with pytest.raises(cl.Error, match=r"(?s)BUILD_PROGRAM_FAILURE.*loops with barriers nest more than 64 deep"):
        built(queue, loops(90, "barrier(CLK_GLOBAL_MEM_FENCE);"))
