"""`clinker check`. Switching lavapipe's workarounds off gives it real faults to find."""

import getpass
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from conftest import clinker_command

pytestmark = pytest.mark.tool
GROUPS = ["atomics", "barriers", "expressions", "images", "kernels", "maths", "quirks", "transfers"]


def counts(text):
    """Each group's right and failed cases, where all ran."""
    return {
        group: (int(right), int(failed))
        for group, right, failed in re.findall(r"(\w+) +(\d+) right +(\d+) failed\n", text)
    }


def test_every_group_passes_and_each_quirk_is_tried_both_ways(clinker, tmp_path):
    found = counts(clinker("check", "--count=2", cwd=tmp_path).stdout)
    assert list(found) == GROUPS and all(right > 0 and failed == 0 for right, failed in found.values())
    (report,) = (tmp_path / "clinker-check").iterdir()
    rows = re.findall(r"^([a-z-]+) +(right|fails) +(right|fails) +(yes|no)$", report.read_text(), re.MULTILINE)
    assert len(rows) == found["quirks"][0] and all(on == "right" for _, _, on, _ in rows)
    needed = {"min-max-zero-sign", "nested-exits", "zero-or-infinite-operand", "long-through-double", "inactive-loads"}
    needed |= {"nesting-limit", "sub-group-barrier"}
    assert needed <= {name for name, off, _, used in rows if (off, used) == ("fails", "yes")}


def test_it_fills_its_time_and_leaves_no_other_file(clinker, tmp_path):
    started, places = time.monotonic(), {name: str(tmp_path / name) for name in ("TMPDIR", "CLINKER_CACHE_DIR")}
    (tmp_path / "TMPDIR").mkdir()
    printed = clinker("check", "expressions", "--seconds=3", cwd=tmp_path, env=places).stdout
    assert time.monotonic() - started >= 3 and counts(printed)["expressions"][0] > 0
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["report.txt"]


def test_a_random_expression_is_cut_down_and_its_workaround_named(clinker, tmp_path):
    switches = {"CLINKER_QUIRKS": "-zero-or-infinite-operand"}
    result = clinker("check", "expressions", "--count=8", "-o", tmp_path, env=switches, check=False)
    assert result.returncode == 1 and counts(result.stdout)["expressions"][1] == len(list(tmp_path.glob("*.cl"))) > 0
    for path in tmp_path.glob("*.cl"):
        text = path.read_text()
        assert re.search(r"// out\[\d\] is \S+, not \S+, for .{20,200} with ", text) and text.count("*)(out + ") == 1
        assert "This mends it: CLINKER_QUIRKS=zero-or-infinite-operand\n" in text


def test_a_kernel_is_cut_down_to_a_file_that_still_fails(clinker, on_clinker, run_case, tmp_path):
    switches = {"CLINKER_QUIRKS": "-nested-exits"}
    assert clinker("check", "quirks/nested-exits", "-o", tmp_path, env=switches, check=False).returncode == 1
    case = tmp_path / "quirks-nested-exits.cl"
    assert 0 < case.read_text().count("return;") < 100 and "CLINKER_QUIRKS=nested-exits\n" in case.read_text()
    at, actual, expected = re.search(r"// out\[(\d+)\] is (\d+), not (\d+)", case.read_text()).groups()
    for variables, word in [(switches, actual), ({}, expected)]:
        output = on_clinker(run_case, "libOpenCL.so.1", "-cl-std=CL3.0", input=case.read_text(), env=variables).stdout
        assert output.split()[int(at)] == word


def test_a_crash_ends_one_case_and_the_files_name_nobody(clinker, tmp_path):
    (tmp_path / "mine.cl").write_text("// options:\n// The user's own.\n")
    cases = ["quirks/inactive-loads", "maths/float/exp*", "--jobs=1", "-o", tmp_path]
    result = clinker("check", *cases, env={"CLINKER_QUIRKS": "-inactive-loads"}, check=False)
    assert (result.returncode, counts(result.stdout)) == (1, {"maths": (4, 0), "quirks": (0, 1)})
    for name in ("report.txt", "quirks-inactive-loads.cl"):
        text = (tmp_path / name).read_text()
        assert "SIGSEGV" in text and "CLINKER_QUIRKS=inactive-loads\n" in text and "Mesa" in text
        assert not {getpass.getuser(), socket.gethostname(), tmp_path.name} & set(re.split(r"[\s/]", text))
    # The next run takes the failure's file away.
    clinker("check", *cases)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.cl", "report.txt"]


def test_a_hang_ends_one_case(pytestconfig, tmp_path):
    command = [clinker_command(pytestconfig), "check", "maths/float/*", "--jobs=1", "--timeout=5", "-o", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as check:
        # A worker that has started clang is in the middle of a case.
        while not (busy := [worker for worker in children(check.pid) if children(worker)]):
            assert check.poll() is None
        os.kill(busy[0], signal.SIGSTOP)
        printed = check.stdout.read()
    assert (check.returncode, counts(printed)) == (1, {"maths": (47, 1)})
    assert "after 5 s" in printed and "No known workaround mends it" in printed


def children(process):
    try:
        lists = [path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children")]
    except OSError:
        return []
    return [int(child) for child in "".join(lists).split()]


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["nonsense"], {}, "no case `nonsense`"),
        (["kernels/x"], {}, "no case `kernels/x`"),
        (["--output=/dev/null/x"], {}, "choose another with --output"),
        ([], {"CLINKER_DEVICES": "nonsense"}, "clinker doctor"),
        ([], {"CLINKER_CLANG": "/nonsense"}, "clinker doctor"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(clinker, tmp_path, arguments, variables, message):
    result = clinker("check", *arguments, env=variables, cwd=tmp_path, check=False)
    assert result.returncode == 1 and message in result.stderr and not list(tmp_path.iterdir())
