"""A project that is generated from one shape serves the others as the planner does."""

import json
from dataclasses import replace

import numpy as np
import pytest

import tiling
from tests.app.test_service import HEADER
from tests.codegen.projects import differences, launch, loaded, other_inputs, replanned, request_of
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tests.samples import ROW_WISE
from tiling.codegen.folder import write_files
from tiling.codegen.names import pascal

pytestmark = needs_compiler


def tensors(*specs):
    return [{"shape": shape, "dtype": dtype} for shape, dtype in specs]


def plan(op, *shapes, dtype="float16", pins=None, **attrs):
    specs = (shape if isinstance(shape, tuple) else (shape, dtype) for shape in shapes)
    return tiling.plan(op, inputs=tensors(*specs), attrs=attrs, **pins or {})


SAMPLES = {
    "add": plan("add", [8, 2048], [8, 2048]),
    "scale": plan("add", [], [64]),
    "bias": plan("add", [8, 77, 2048], [2048]),
    "pinned": plan("less", [4096], [4096], pins={"cores": 7, "tile": 1024, "buffering": 1}),
    "real": plan("real", [4096], dtype="complex64"),
    "custom": plan("custom", [4096], ub_bytes_per_element=12.3, ub_bytes_per_element_single=6.5),
    "norm": plan("fused", [70, 512], [70, 512], [512], **ROW_WISE["add and RMSNorm"]),
    "slice": plan("slice", [50, 41], starts=[3, 40], ends=[47, 1], steps=[2, -3]),
    "concat": plan("concat", [37, 11], [37, 5], [37, 90], axis=1),
    "split": plan("split", [37, 12], axis=1, num_outputs=3),
    "uniform": plan("random_uniform_like", [30, 100], high=0.3),
    "gather": plan("gather", [9, 300], ([211], "int32"), axis=1),
    "dropout": plan("dropout", [30, 100], seed=5, ratio=0.3, training_mode=True),
}
RANGES = (0, 1), (-3.3, 7.7), (-1, 0), (1e-9, 1e-6), (1000.1, 1000.2), (2, 1), (0, 1e6), (-0.7, -0.1)
CHIP = SAMPLES["add"].platform
OTHER_CHIP = replace(CHIP, cores=21, ub_bytes=150016)


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    """All samples stand in one folder, and its host code in one file, so that they cost one build."""
    folder, files = tmp_path_factory.mktemp("project"), tiling.generate(SAMPLES.values(), layout="msopgen")
    write_files(files, folder)
    sources = sorted(folder.glob("op_host/*.cpp"))
    (folder / "op_host/all.cpp").write_text("".join(path.read_text() for path in sources))
    for path in sources:
        path.unlink()
    names = dict(zip(SAMPLES, json.loads(files["manifest.json"])["kernels"], strict=True))
    return lambda name, chip=CHIP: tiling.load_operator(folder, chip, name=pascal(names[name]["kernel"]))


@pytest.mark.parametrize("chip", [CHIP, OTHER_CHIP], ids=["planned chip", "other chip"])
@pytest.mark.parametrize("name", SAMPLES)
def test_other_shapes_get_the_planners_tiling(operator, name, chip):
    found, served = differences(operator(name, chip), SAMPLES[name], other_inputs(SAMPLES[name], 100))
    assert (found, served > 50) == ([], True)


def test_same_shapes_are_served_at_any_rank(operator):
    shapes = [[3, 5, 7001]] * 2, [[], []], [[1], [9, 10001]], [[0, 4]] * 2
    cases = [tensors((a, "float16"), (b, "float16")) for a, b in shapes]
    assert differences(operator("scale"), SAMPLES["scale"], cases) == ([], len(cases))


def test_other_patterns_and_dtypes_are_refused_with_the_reason(operator):
    add = operator("add")
    for a, b in (([2, 3], [3, 2]), ([4, 1], [1, 4]), ([8], []), ([2, 3, 4], [5]), ([2, 3, 4], [1])):
        with pytest.raises(tiling.TilingError, match=r"no kernel for the shapes \[.*generated for float16"):
            add.tile(tensors((a, "float16"), (b, "float16")))
    assert launch(add.tile, tensors(([8], "float32"), ([8], "float32"))) is None
    with pytest.raises(tiling.TilingError, match="no tile fits"):
        operator("pinned", replace(CHIP, ub_bytes=4096)).tile(tensors(*[([8], "float16")] * 2))


def test_inputs_have_their_own_names_and_params_are_attributes(operator):
    norm, sample = operator("norm"), SAMPLES["norm"]
    assert (norm.inputs, norm.attrs) == (["x", "r", "gamma"], {"eps": pytest.approx(1e-6)})
    inputs = [spec.to_dict() for spec in sample.inputs]
    changed = replanned(sample, inputs, attrs=ROW_WISE["add and RMSNorm"] | {"params": {"eps": 0.25}})
    assert norm.tile(inputs, {"eps": 0.25}).tiling_data == changed.tiling_data != sample.tiling_data


@pytest.mark.parametrize(
    ("name", "attrs"),
    [
        *(("dropout", {"ratio": ratio}) for ratio in (0.5, 0.8125, 1.0, -0.5)),
        *(("uniform", {"low": low, "high": high}) for low, high in RANGES),
    ],
)
def test_fields_follow_from_float_attributes(operator, name, attrs):
    sample = SAMPLES[name]
    inputs, attrs = [sample.inputs[0].to_dict()], {key: float(np.float32(x)) for key, x in attrs.items()}
    expected = launch(lambda: replanned(sample, inputs, attrs=request_of(sample)["attrs"] | attrs))
    assert launch(operator(name).tile, inputs, attrs) == expected


@pytest.mark.parametrize("shape", [(1, 300), (5, 1), (1, 1), (0, 7), (7, 0), (2, 70000)])
def test_a_size_of_one_or_zero_gives_right_values(operator, shape):
    rng = np.random.default_rng(0)
    x, r, gamma = (rng.normal(size=size).astype(np.float16) for size in (shape, shape, shape[1:]))
    run = operator("norm").run([x, r, gamma], auto_sync=False)
    h = x.astype(float) + r
    expected = h / np.sqrt((h * h).sum(-1, keepdims=True) / max(shape[1], 1) + 1e-6) * gamma
    assert run.findings == []
    np.testing.assert_allclose(run.outputs[0], expected, rtol=4e-3, atol=2e-3)


def test_the_audit_finds_nothing_with_auto_sync_off(tmp_path):
    sample = plan("softmax", [64, 4096])
    write_files(files := tiling.generate(sample), tmp_path)
    assert sum(text.count("\n") for name, text in files.items() if name != "manifest.json") < 1500
    inputs = [{"shape": ["rows", "columns"]}]
    report = tiling.audit(tmp_path, inputs=inputs, reference="softmax", seconds=2, auto_sync=False).to_dict()
    assert (report["findings"], report["refused"], report["compared"] > 0) == ([], 0, True)


@pytest.mark.parametrize(
    ("name", "reference"), [("scale", "add"), ("concat", np.hstack)], ids=["scalar", "list"]
)
def test_the_audit_finds_a_pattern_with_a_scalar_first_or_a_list_of_three(name, reference, tmp_path):
    write_files(tiling.generate(SAMPLES[name]), tmp_path)
    report = tiling.audit(tmp_path, reference=reference, seconds=1).to_dict()
    assert (report["findings"], report["compared"] > 0) == ([], True)


def test_dtypes_under_one_key_share_a_project(tmp_path):
    plans = [plan("identity", [9], dtype=dtype) for dtype in ("uint16", "uint64")]
    assert plans[0].tiling_key == plans[1].tiling_key
    copy = loaded(plans, tmp_path)
    for dtype in ("uint16", "uint64"):
        x = np.arange(5001, dtype=dtype)
        assert copy.run([x], expected=[x]).findings == []


def test_a_struct_of_ones_own_gets_the_host_code(tmp_path):
    def planned(size):
        attrs = {"ub_bytes_per_element": 8, "extra": {"scale": 0.5}}
        return tiling.plan(
            "custom", [size], "fp16", attrs=attrs, struct=HEADER, names={"chunk": "tileDataNum"}
        )

    own = loaded(planned(9), tmp_path)
    assert not (tmp_path / "op_kernel").exists()
    # The last needs more than the struct's 32 bits.
    for size in (0, 1, 4097, 10**6, 10**9 + 7, 2**45):
        assert launch(own.tile, tensors(([size], "float16"))) == launch(planned, size)
    assert launch(planned, 2**45) is None
