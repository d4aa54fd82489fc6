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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name} links to {name}#{anchor}")
    assert not broken


def test_the_operator_table_is_current():
    table = runpy.run_path(ROOT / "docs" / "operator_table.py")
    assert table["PAGE"].read_text() == table["text"](), "run `make docs`"
