"""A misspelled name or keyword in a user's program: mypy reports it, and so does the call."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from mypy import api

import tiling

MODULES = ("tiling", "tiling.ops", "tiling.testing", "platform_profiles")
FUNCTIONS = [
    f"{module}.{name}"
    for module in MODULES
    for name in import_module(module).__all__
    if inspect.isfunction(getattr(import_module(module), name))
]


def test_mypy_reports_each_misspelling(monkeypatch, tmp_path):
    monkeypatch.chdir(Path(tiling.__file__).parents[1])  # shares the cache of `make lint`
    head = [f"import typing, {', '.join(MODULES)}", "given: typing.Any = 1"]
    head.append('tiling.plan("add", [8], "float16", platform="A2")')
    wrong = ['tiling.pln("add")', *(f"{function}(platfrom=given)" for function in FUNCTIONS)]
    (tmp_path / "program.py").write_text("\n".join(head + wrong))
    printed, _, _ = api.run([str(tmp_path / "program.py")])
    reported = re.findall(r'program\.py:(\d+): error: .*"(?:pln|platfrom)"', printed)
    assert sorted(map(int, reported)) == list(range(len(head) + 1, len(head + wrong) + 1)), printed
    assert f"program.py:{len(head)}:" not in printed


@pytest.mark.parametrize(
    "name",
    [
        *("plan", "plan_many", "check", "sweep", "simulate", "estimate", "generate"),
        *("plan_cases", "plan_model", "audit", "load_operator"),
    ],
)
def test_a_misspelled_keyword_is_bad_input(name):
    with pytest.raises(tiling.TilingError, match=f"platfrom: {name} has no such argument"):
        getattr(tiling, name)("add", platfrom="A2")


def test_another_type_error_stays_one():
    with pytest.raises(TypeError, match="missing 1 required"):
        tiling.plan(platform="A2")
