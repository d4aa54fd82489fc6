"""A plan's `schedule` bounds what each core writes, as `locate` traces it."""

from collections import Counter

import pytest

import tiling


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("add", [[67, 48], [48]], {}),
        ("softmax", [[2, 37, 50]], {"axis": 1}),
        ("softmax", [[4, 1500]], {}),
        ("softmax", [[1, 5000]], {}),
        ("transpose", [[70, 50]], {}),
        ("concat", [[50, 30], [50, 41]], {"axis": 1}),
    ],
)
def test_no_core_writes_more_than_its_elements(op, shapes, attrs):
    inputs = [{"shape": shape, "dtype": "float32"} for shape in shapes]
    plan = tiling.plan(op, inputs=inputs, attrs=attrs, platform={"cores": 3, "ub_bytes": 8192})
    schedule = plan.to_dict()["schedule"]
    written = Counter(tiling.locate(plan, index).core for index in range(plan.outputs[0].elements))
    for core, count in written.items():
        assert count <= schedule["big" if core < plan.partition["big_cores"] else "small"]["elements"]
    assert schedule["small"]["elements"] < 2 * max(written.values())
