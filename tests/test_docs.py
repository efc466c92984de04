"""The pages that list things agree with the code."""

import re

import pytest
from conftest import ROOT

pytestmark = pytest.mark.tool


def read(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def test_the_features_page_lists_what_can_be_advertised():
    name = r"(?:cl_(?:khr|ext|intel)|__opencl_c)_\w+"
    advertised = set(re.findall(rf"^    \w+\(({name}),", read("runtime/src/device/advertised.rs"), re.MULTILINE))
    offered, absent = (
        set(re.findall(f"`({name})`", part)) for part in read("docs/features.md").split("## Not offered")
    )
    assert offered == advertised and not absent & advertised


def test_the_configuration_page_lists_every_variable_and_mask():
    page, config = read("docs/configuration.md"), read("runtime/src/config.rs")
    variables = set(re.findall(r'"(CLINKER_\w+)"', config + read("frontend/src/*.rs", "system/src/*.rs")))
    assert set(re.findall(r"^\| `(CLINKER_\w+)`", page, re.MULTILINE)) == variables
    masks = re.findall(r'masked_as\("(\w+)"', read("runtime/src/vk/features.rs"))
    assert masks and [mask for mask in masks if f"`{mask}`" not in page] == []


def test_every_page_is_in_the_readme_and_every_link_leads_somewhere():
    pages = list(ROOT.glob("docs/*.md"))
    assert [page.name for page in pages if f"(docs/{page.name})" not in read("README.md")] == []
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
