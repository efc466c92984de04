"""`clinker check`. Switching lavapipe's workarounds off gives it real faults to find."""

import os
import re
import shutil
import signal
import subprocess
import time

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
    needed |= {"nesting-limit", "sub-group-barrier", "half-round-trip", "sign-bit-logic"}
    assert needed <= {name for name, off, _, used in rows if (off, used) == ("fails", "yes")}


def test_a_random_kernel_that_is_refused_for_its_size_is_undecided(clinker, tmp_path):
    swiftshaders = {"CLINKER_QUIRKS": "small-stack,values-after-loops,slow-path-search"}
    printed = clinker("check", "kernels", "--seed=217", "--count=2", cwd=tmp_path, env=swiftshaders).stdout
    assert "0 failed, 1 undecided" in printed
    assert "bytes of stack" in (tmp_path / "clinker-check/report.txt").read_text()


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


def test_a_crash_ends_one_case_and_no_file_is_lost(clinker, tmp_path):
    (tmp_path / "report.txt").write_text("The user's own.")
    cases = ["quirks/inactive-loads", "maths/float/exp*", "--jobs=1", "-o", tmp_path]
    result = clinker("check", *cases, env={"CLINKER_QUIRKS": "-inactive-loads"}, check=False)
    assert (result.returncode, counts(result.stdout)) == (1, {"maths": (4, 0), "quirks": (0, 1)})
    clinker("check", *cases)
    for name in ("report.2.txt", "quirks-inactive-loads.cl"):
        text = (tmp_path / name).read_text()
        assert "SIGSEGV" in text and "CLINKER_QUIRKS=inactive-loads\n" in text and "Mesa" in text
    assert (tmp_path / "report.txt").read_text() == "The user's own." and (tmp_path / "report.3.txt").exists()


def clang_that(tmp_path, trigger, does):
    """Variables for a clang that `does` something else where a worker, which has the log on, builds `trigger`."""
    script = tmp_path / "ada lovelace/clang"
    script.parent.mkdir()
    clang = os.environ.get("CLINKER_CLANG") or shutil.which("clang-22")
    script.write_text(
        f"""#!/bin/sh
        source=$(cat)
        [ -z "$CLINKER_LOG" ] || case $source in *"{trigger}"*) {does};; esac
        printf '%s\\n' "$source" | exec {clang} "$@"
        """
    )
    script.chmod(0o755)
    return {"CLINKER_CLANG": str(script)}


def test_a_failed_build_is_reported_without_the_users_folders(clinker, tmp_path):
    variables = clang_that(tmp_path, "= erfc(x);", 'echo "$0: cannot read $HOME/x.h" >&2; exit 1')
    result = clinker("check", "maths/float/erf*", "-o", tmp_path, env=variables, check=False)
    assert counts(result.stdout) == {"maths": (1, 1)}
    for name in ("report.txt", "maths-float-erfc.cl"):
        text = (tmp_path / name).read_text()
        assert "clang: cannot read x.h" in text and "lovelace" not in text and tmp_path.name not in text


def test_a_hang_ends_one_case(clinker, tmp_path):
    variables = clang_that(tmp_path, "= erfc(x);", "exec sleep 10")
    result = clinker("check", "maths/float/erf*", "--timeout=3", "-o", tmp_path, env=variables, check=False)
    assert (result.returncode, counts(result.stdout)) == (1, {"maths": (1, 1)}) and "after 3 s" in result.stdout


def test_kernels_that_never_compile_are_no_success(clinker, tmp_path):
    variables = clang_that(tmp_path, "fuel", "exec sleep 10")
    result = clinker(
        "check", "kernels", "kernels/7", "--count=1", "--timeout=1", "-o", tmp_path, env=variables, check=False
    )
    assert result.returncode == 1 and "0 right    0 failed, 2 undecided" in result.stdout
    assert "UNDECIDED kernels/7" in (tmp_path / "report.txt").read_text()


def test_an_interrupted_run_leaves_its_report_and_nothing_else(pytestconfig, tmp_path):
    command, variables = [clinker_command(pytestconfig), "check", "-o", tmp_path], {**os.environ, "TMPDIR": tmp_path}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables, process_group=0) as check:
        assert check.stdout.readline().startswith("Device:")
        time.sleep(1)
        os.killpg(check.pid, signal.SIGINT)
        check.stdout.read()
    (report,) = tmp_path.iterdir()
    assert check.returncode == 1 and "none failed.\nThe check did not finish" in report.read_text()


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
