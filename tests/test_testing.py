import importlib
import math
import runpy
import sys
from pathlib import Path

import pytest
from hypothesis import given

from tests.oracles import hosts
from tiling import testing

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_example_passes(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    runpy.run_path(str(EXAMPLES / "test_add_tiling.py"))["test_add_tiling"]()


@pytest.mark.parametrize(
    ("fn", "code"),
    [
        (hosts.extra_loop, "overlap|past_end"),
        (hosts.length_in_32_bits, "gap"),
        (hosts.zero_blocks, "block_dim"),
    ],
)
def test_a_fault_fails_the_property(fn, code):
    @given(testing.cases(fn))
    def holds(case):
        testing.assert_sound(fn, *case)

    with pytest.raises(AssertionError, match=rf"error\[({code})\]"):
        holds()


@given(testing.shapes(tile=64, min_size=3, max_size=5000), testing.dtypes("fp16"), testing.platforms())
def test_strategies_keep_to_their_bounds(shape, dtype, platform):
    assert 3 <= math.prod(shape) <= 5000
    assert (dtype, dtype.itemsize, platform.has_datacopypad) == ("float16", 2, True)


def test_strict_fails_on_a_warning():
    assert testing.assert_sound(hosts.usual, [1], "fp16").findings
    with pytest.raises(AssertionError, match=r"warning\[past_end\]"):
        testing.assert_sound(hosts.usual, [1], "fp16", strict=True)


def test_a_missing_hypothesis_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    monkeypatch.delitem(sys.modules, "tiling.testing")
    with pytest.raises(ImportError, match=r"ascend-tiling\[testing\]"):
        importlib.import_module("tiling.testing")
