"""Each planted fault is found at its smallest shape, which follows by hand from the folder's source.

The chip has 4 cores and 12,288 B of UB. flat_axpy gives a core a multiple of 64 elements, and its tile
holds 512 float32. row_scale gives each core whole rows, and keeps four rows in UB.
"""

import numpy as np
import pytest

import tiling
from tests.auditor.folders import CHIP, FLAT, ROWS
from tests.compiler import needs_compiler, private_cache  # noqa: F401

pytestmark = needs_compiler

FLAT_INPUTS = [{"shape": ["n"], "dtype": "float32"}] * 2


def axpy(x, y, alpha, fault):
    return alpha * x.astype(np.float64) + y


def row_scale(x, gamma, fault):
    return (x - x.sum(-1, keepdims=True, dtype=np.float64)) * gamma


def errors(report):
    return {
        (each.code, tuple(each.inputs[0]["shape"])) for each in report.findings if each.severity == "error"
    }


def audit_flat(fault, most=5000):
    more = {"inputs": FLAT_INPUTS, "dims": {"n": (0, most)}, "attrs": {"fault": fault}}
    return tiling.audit(FLAT, CHIP, reference=axpy, seconds=600, **more)


@pytest.mark.parametrize(
    ("fault", "code", "size"),
    [
        pytest.param(1, "raised", 0, id="host divides by an empty tensor"),
        pytest.param(2, "raised", 1, id="host divides by zero cores"),
        pytest.param(3, "gap", 65, id="host drops the remainder"),
        pytest.param(4, "ub_overflow", 3073, id="host forgets a buffer"),
        pytest.param(5, "gap", 1793, id="host takes the remainder for the tail"),
        pytest.param(7, "tiling_key", 2049, id="host sets an unknown key"),
        pytest.param(9, "gap", 1, id="kernel stores whole blocks"),
        pytest.param(10, "past_end", 1, id="kernel stores the whole tile"),
        pytest.param(11, "overlap", 129, id="shares overlap"),
        pytest.param(12, "queue", 4097, id="kernel leaks a buffer"),
        pytest.param(13, "mismatch", 2049, id="kernel computes later tiles wrongly"),
    ],
)
def test_flat(fault, code, size):
    assert (code, (size,)) in errors(audit_flat(fault, size + 150))


@pytest.mark.parametrize(
    ("fault", "code", "shape"),
    [
        pytest.param(1, "gap", (5, 1), id="host drops the last rows"),
        pytest.param(2, "past_end", (5, 6), id="kernel runs past the last row"),
        pytest.param(3, "ub_overflow", (1, 769), id="host accepts rows that do not fit"),
        pytest.param(4, "tile_overflow", (1, 257), id="host sizes buffers for 256"),
        pytest.param(5, "mismatch", (1, 9), id="kernel sums the padding"),
        pytest.param(6, "race", (1, 1), id="kernel lacks a barrier"),
        pytest.param(7, "gap", (2, 1), id="kernel stores at the padded pitch"),
        pytest.param(8, "raised", (1, 101), id="kernel divides by zero"),
    ],
)
def test_rows(fault, code, shape):
    dims = {"rows": (1, 2 * shape[0]), "cols": (1, 2 * shape[1] + 20)}
    report = tiling.audit(ROWS, CHIP, dims=dims, attrs={"fault": fault}, reference=row_scale, seconds=600)
    found = dict(errors(report))
    assert code in found
    assert np.prod(found[code]) <= 1.5 * np.prod(shape)


@pytest.mark.parametrize(("fault", "code"), [(6, "gap"), (8, "past_end")], ids=["total", "offset"])
def test_32_bits_show_on_addresses_alone(fault, code):
    chip = {"cores": 48, "ub_bytes": 2**23}
    inputs = [{"shape": [2**32 + 2**29], "dtype": "float16"}] * 2
    assert code in {
        each for each, _ in errors(tiling.audit(FLAT, chip, inputs, attrs={"fault": fault}, seconds=600))
    }


def test_the_sound_flat_operator():
    report = audit_flat(0)
    assert report.findings == []
    assert report.compared == report.cases > 30
    assert report.refused == 1
    assert report.keys == {"reached": [0, 1], "not_reached": []}


def test_the_sound_row_operator():
    report = tiling.audit(ROWS, CHIP, dims={"rows": (1, 20)}, reference=row_scale, seconds=600)
    assert report.findings == []
    assert report.patterns == ["[rows, cols], [cols]"]
    assert report.keys == {"reached": [1], "not_reached": [7]}
    assert not report.auto_sync
    assert "sizes past 2^31 elements" in report.unchecked
