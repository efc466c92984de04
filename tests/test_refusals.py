"""tools/drivers excuses a kernel only if the device cannot have it and the build log says so."""

import sys

import pytest
from conftest import ROOT

sys.path.append(str(ROOT / "tools"))
from matrix import refusals
from matrix.worker import Answer

pytestmark = pytest.mark.tool

DEVICE = {"extensions": "cl_khr_fp16", "local_bytes": "16384", "read_images": "8", "written_images": "1"}


@pytest.mark.parametrize(
    ("errors", "code", "is_excused"),
    [
        (["use of type 'double' requires cl_khr_fp64 support"], -11, True),
        (["use of type 'double' requires cl_khr_fp64 support"], None, False),
        (["unknown type name 'half2'"], -11, False),
        (["expected ';'", "unknown type name 'double2'"], -11, False),
    ],
    ids=["lacked", "crashed", "offered", "another cause"],
)
def test_a_failed_build(errors, code, is_excused):
    build = Answer("".join(f"@log error: {error}\n" for error in errors), code)
    assert bool(refusals.of_build(build, DEVICE)) == is_excused


@pytest.mark.parametrize(
    ("excess", "what"),
    [
        ("@items 512", "work-items in a work-group"),
        ("@local_bytes 16388", "local memory"),
    ],
)
def test_a_failed_launch(excess, what):
    within = "@items 256\n@most_items 256\n@local_bytes 16384\n@image written\n"
    past, log = f"{within}{excess}\n", Answer(f"@log kernel `blur` needs more {what}\n", 0)
    assert refusals.of_launch("blur", log, Answer(past, -5), DEVICE)
    assert not refusals.of_launch("blur", log, Answer(within, -5), DEVICE), "the log is untrue"
    assert not refusals.of_launch("blur", log, Answer(past, None), DEVICE), "the process crashed"
    assert not refusals.of_launch("blur", Answer("", 0), Answer(past, -5), DEVICE), "the log is silent"
    assert not refusals.of_launch("blu", log, Answer(past, -5), DEVICE), "the log is about another kernel"


@pytest.mark.parametrize(
    ("needs", "argument", "is_excused"),
    [
        ("9 images to read, each once for every sampler", "read", True),
        ("8 images to read, each once for every sampler", "read", False),
        ("2 images to write", "written", True),
        ("2 images to write", "read", False),
    ],
)
def test_images_count_by_their_descriptors(needs, argument, is_excused):
    launch = Answer(f"@items 1\n@most_items 1\n@local_bytes 0\n@image {argument}\n", -5)
    log = Answer(f"@log kernel `blur` cannot be launched: it needs {needs}\n", 0)
    assert bool(refusals.of_launch("blur", log, launch, DEVICE)) == is_excused
