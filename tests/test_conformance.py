"""`clinker conformance`, on a stand-in for a CTS program."""

from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.tool

PROGRAM = r"""#!/bin/sh
[ "$1" = --list ] && exec printf '\t%s\n' good absent wrong crashes hangs silent
echo "$1" >> started
echo "log of $*"
report() { printf '{\n"results": {\n"%s": "%s"\n}\n}\n' "$1" "$2" > "$CL_CONFORMANCE_RESULTS_FILENAME"; }
case $1 in
    good) report good pass ;;
    absent) report absent skip ;;
    wrong) report wrong fail; exit 1 ;;
    crashes) report crashes pass; kill -SEGV $$ ;;
    hangs) exec sleep 60 ;;
esac
"""


@pytest.fixture
def conformance(clinker, tmp_path):
    program = tmp_path / "cts/deep/test_api"
    program.parent.mkdir(parents=True)
    program.write_text(PROGRAM)
    program.chmod(0o755)
    return lambda *arguments: clinker("conformance", *arguments, cwd=tmp_path, check=False)


def outcomes(path):
    return dict(line.removeprefix("api/").split()[:2] for line in path.read_text().splitlines())


def started(tmp_path):
    return (tmp_path / "cts/deep/started").read_text().split()


def test_tells_the_outcomes_apart(conformance, tmp_path):
    result = conformance("cts", "--timeout=2", "--output=out")
    assert result.returncode == 1 and "api/hangs fails (not finished after 2 s)" in result.stdout
    failures = dict.fromkeys(["wrong", "crashes", "hangs", "silent"], "fail")
    assert outcomes(tmp_path / "out/results.txt") == {"good": "pass", "absent": "skip", **failures}
    assert (tmp_path / "out/logs/api/wrong.log").read_text() == "log of wrong\n"
    (suite,) = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert suite.attrib == {"name": "api", "tests": "6", "failures": "4", "skipped": "1"}
    assert "| `api` | 1 | 4 | 1 |" in conformance("--table", "out/results.txt").stdout


@pytest.mark.parametrize(
    ("test", "expected", "status"),
    [
        ("good", "pass 0", 0),
        ("good", "skip 0", 0),
        ("good", "fail 0 # a <driver's> fault", 1),
        ("wrong", "fail 0 # a <driver's> fault", 0),
        ("wrong", "fail 0", 1),
        ("wrong", "pass 0", 1),
        ("absent", "pass 0", 1),
    ],
)
def test_compares_with_the_baseline(conformance, tmp_path, test, expected, status):
    (tmp_path / "base.txt").write_text(f"api/{test} {expected}\n")
    assert conformance("cts", f"api/{test}", "--baseline=base.txt").returncode == status
    (suite,) = ElementTree.parse(tmp_path / "conformance-results/junit.xml").getroot()
    assert suite.get("failures") == str(status)


def test_the_table_of_a_revision_shows_all_else_as_not_run(conformance, tmp_path):
    (tmp_path / "base.txt").write_text("api/good pass 0\napi/old pass 0 abc\napi/wrong fail 0 abc # a reason\n")
    (tmp_path / "run.txt").write_text("api/good pass 1\napi/wrong fail 2 # exit status: 1\n")
    conformance("--merge", "run.txt", "--baseline=base.txt", "--revision=def")
    assert (tmp_path / "base.txt").read_text().endswith("abc\napi/wrong fail 2 def # a reason\n")
    assert "| `api` | 1 | 1 | 0 | 1 |" in conformance("--revision=def", "--table", "base.txt").stdout


@pytest.mark.parametrize(("options", "given"), [([], "good small_images"), (["--large-images"], "good")])
def test_image_programs_get_their_mode(conformance, tmp_path, options, given):
    (tmp_path / "cts/deep/test_api").rename(tmp_path / "cts/test_cl_fill_images")
    assert conformance("cts", "images_fill/good", "--output=out", *options).returncode == 0
    assert (tmp_path / "out/logs/images_fill/good.log").read_text() == f"log of {given}\n"


def test_starts_with_the_slowest_and_resumes_after_the_deadline(conformance, tmp_path):
    (tmp_path / "base.txt").write_text("api/absent skip 1\napi/hangs pass 5\napi/good pass 9\n")
    selection = ["cts", "api/*g*", "api/absent", "--exclude=api/wrong", "--baseline=base.txt", "--jobs=1"]
    assert conformance(*selection, "--deadline=3").returncode == 3
    assert started(tmp_path) == ["good", "hangs"]
    assert conformance(*selection, "--resume", "--timeout=1").returncode == 1
    assert started(tmp_path)[2:] == ["hangs", "absent"]
    assert conformance(*selection, "--retry", "--exclude=*/hangs").returncode == 0
    assert started(tmp_path)[4:] == ["absent"]


def test_merging_keeps_reasons_and_other_tests(conformance, tmp_path):
    (tmp_path / "base.txt").write_text("api/a fail 1 # known\napi/b fail 1 # mended\napi/c pass 1\napi/d skip 1\n")
    (tmp_path / "run.txt").write_text("api/a fail 2 # exit status: 1\napi/b pass 2\napi/c fail 2 # exit status: 1\n")
    assert conformance("--merge=run.txt", "--baseline=base.txt").stdout.startswith("api/c fails")
    assert (tmp_path / "base.txt").read_text() == "api/a fail 2 # known\napi/b pass 2\napi/c fail 2\napi/d skip 1\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "cannot read"),
        (["cts", "basic"], "no test matches `basic`"),
        (["cts", "--baseline=cts/deep/test_api"], "test_api:1 is not"),
    ],
)
def test_names_the_fault(conformance, arguments, message):
    result = conformance(*arguments)
    assert result.returncode == 1 and message in result.stderr
