"""The docs' Python examples run as shown, their links lead somewhere, and the operator table is current."""

import doctest
import re
import runpy
import shutil
from pathlib import Path

import pytest

import tiling

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if ">>> " in page.read_text()], ids=lambda p: p.name)
def test_examples(page, monkeypatch):
    if 'engine="cpp"' in page.read_text() and not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    monkeypatch.chdir(ROOT)
    # A closing fence ends an example's output.
    text = re.sub(r"^```$", "", page.read_text(), flags=re.MULTILINE)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    examples = doctest.DocTestParser().get_doctest(text, {"tiling": tiling}, page.name, str(page), 0)
    assert runner.run(examples).failed == 0


def test_links():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_operator_table_is_current():
    table = runpy.run_path(ROOT / "docs" / "operator_table.py")
    assert table["PAGE"].read_text() == table["text"](), "run `make docs`"
