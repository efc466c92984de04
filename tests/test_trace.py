"""CLINKER_TRACE."""

import json
import sys

PROGRAM = """
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
numbers = np.arange(1 << 20, dtype=np.int32)
buffer = cl.Buffer(queue.context, 0, numbers.nbytes)
twice = cl.Program(queue.context, "kernel void twice(global int *p) { p[get_global_id(0)] *= 2; }").build().twice
cl.enqueue_copy(queue, buffer, numbers)
for _ in range(3):
    twice(queue, numbers.shape, None, buffer)
cl.enqueue_copy(queue, numbers, buffer)
print(numbers[5])
"""


def test_a_trace_shows_calls_builds_transfers_and_kernels(on_clinker, tmp_path):
    path = tmp_path / "trace.json"
    result = on_clinker(sys.executable, "-c", PROGRAM, env={"CLINKER_TRACE": path, "CLINKER_CACHE": "0"})
    assert result.stdout == "40\n"
    events = [event for event in json.loads(path.read_text()) if event["ph"] == "X"]

    def spans(category, name):
        return [(e["ts"], e["ts"] + e["dur"]) for e in events if (e["cat"], e["name"]) == (category, name)]

    ((build_start, build_end),), ((clang_start, clang_end),) = spans("call", "clBuildProgram"), spans("build", "clang")
    assert build_start < clang_start < clang_end < build_end
    assert len(spans("build", "translate twice")) == len(spans("build", "pipeline twice")) == 1
    work = spans("transfer", "write 4194304 bytes") + spans("kernel", "twice") + spans("transfer", "read 4194304 bytes")
    times = [time for span in work for time in span]
    assert len(times) == 10 and times == sorted(times)


def test_a_trace_that_cannot_be_written_is_reported_and_harmless(on_clinker, tmp_path):
    result = on_clinker(sys.executable, "-c", PROGRAM, env={"CLINKER_TRACE": tmp_path / "missing/trace.json"})
    assert result.stdout == "40\n" and "CLINKER_TRACE" in result.stderr


def test_a_child_process_gets_a_trace_of_its_own(on_clinker, tmp_path):
    (tmp_path / "trace.json").write_text("left by an earlier run\n" * 10_000)
    parent = f"{PROGRAM}\nimport subprocess, sys\nsubprocess.run([sys.executable, '-c', {PROGRAM!r}], check=True)"
    on_clinker(sys.executable, "-c", parent, env={"CLINKER_TRACE": tmp_path / "trace.json"})
    traces = [json.loads(path.read_text()) for path in tmp_path.glob("trace*.json")]
    assert [sum(event["name"] == "twice" for event in trace) for trace in traces] == [3, 3]
