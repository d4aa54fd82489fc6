"""Model files, good and bad, and the `model` command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import tiling
from tests.app.test_cli import rows, run
from tests.workloads.test_model import floats, model_of
from tiling import TilingError

LIGHT = sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/light_*.onnx"))
NOT_OURS = {"Conv", "LRN", "MaxPool", "AveragePool"}


def small():
    return model_of(
        "(float[batch, 8] x) => (float[] y)",
        'm = Einsum<equation = "ik,kj->ij">(x, w)  '
        "n = Neg(b)  a = Add(m, n)  r = Relu(a)  v = Reshape(r, s)  y = Softmax(v)",
        w=floats(8, 64),
        b=floats(64),
        s=[-1, 16],
    )


@pytest.fixture
def path(tmp_path):
    onnx.save(small(), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def test_the_light_models_plan():
    assert len(LIGHT) >= 9
    for file in LIGHT:
        planned = tiling.plan_model(file)
        assert planned.kernels
        assert {skipped.op for skipped in planned.skipped} <= NOT_OURS
        assert planned.totals["nodes"] == len(onnx.load(file).graph.node)


@pytest.mark.skipif(not os.environ.get("TEST_DOWNLOADS"), reason="downloads 90 MB; run `make test-minilm`")
def test_minilm():
    from huggingface_hub import hf_hub_download

    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    planned = tiling.plan_model(file, dims={"batch_size": 2, "sequence_length": 19})
    assert not planned.skipped
    assert sum(kernel.plan.op != "matmul" for kernel in planned.kernels) <= 70
    ids = np.random.default_rng(0).integers(0, 30000, (2, 19))
    mask = (np.arange(19) < [[19], [12]]).astype(np.int64)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
    result = tiling.simulate_model(planned, feeds)
    error = np.abs(result.outputs[0] - ReferenceEvaluator(file).run(None, feeds)[0]).max()
    print(f"\n{planned.totals}\nlargest difference {error:.1e}")
    assert result.ok
    assert error < 1e-3


def test_a_model_cut_anywhere_is_called_truncated(path):
    model = small()
    del model.opset_import[1:]
    data = model.SerializeToString()
    for size in (*range(1, len(data), 37), *range(len(data) - 8, len(data))):
        path.write_bytes(data[:size])
        with pytest.raises(TilingError, match="truncated"):
            tiling.plan_model(path, dims={"batch": 1})


@pytest.mark.parametrize("data", [b"", b"op,shape\nadd,8\n", b'{"graph": 1}', b"PK\x03\x04", b"\x89PNG\r\n"])
def test_a_wrong_file_type(path, data):
    path.write_bytes(data)
    status, _, error = run("model", path)
    assert (status, "not an ONNX model" in error, str(path) in error) == (2, True, True)


def test_what_is_no_file(tmp_path):
    for model, message in ((tmp_path, "Is a directory"), (tmp_path / "m", "No such file"), (7, "ModelProto")):
        with pytest.raises(TilingError, match=message):
            tiling.plan_model(model)


def test_a_name_that_is_not_text(path):
    path.write_bytes(path.read_bytes().replace(b"Relu", b"Rel\xff"))
    with pytest.raises(TilingError, match="corrupt"):
        tiling.plan_model(path, dims={"batch": 1})


def test_nodes_out_of_order():
    with pytest.raises(TilingError, match=r"'Neg_0' reads 'a'.*topological"):
        tiling.plan_model(model_of("(float[1] x) => (float[1] y)", "y = Neg(a)  a = Abs(x)"))


def test_external_weights(path):
    onnx.save(small(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    weights, feeds = path.with_name("w.bin"), {"x": floats(2, 8)}
    result = tiling.simulate_model(tiling.plan_model(path, dims={"batch": 2}), feeds)
    np.testing.assert_allclose(result.outputs[0], ReferenceEvaluator(small()).run(None, feeds)[0], 1e-4)
    with pytest.raises(TilingError, match="were not loaded; give the model's path"):
        tiling.plan_model(onnx.load(path, load_external_data=False), dims={"batch": 2})
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(TilingError, match=r"w\.bin is truncated at 100"):
        tiling.plan_model(path, dims={"batch": 2})
    weights.unlink()
    with pytest.raises(TilingError, match=r"external weights of 'w' are missing: there is no .*w\.bin"):
        tiling.plan_model(path, dims={"batch": 2})


def test_without_onnx_the_message_names_the_extra():
    code = "import sys; sys.modules['onnx'] = None; from app.cli.main import main; main()"
    command = [sys.executable, "-c", code, "model", "m.onnx"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert (done.returncode, "pip install 'ascend-tiling[onnx]'" in done.stderr) == (2, True)


def test_the_table_and_its_totals(path):
    status, output, error = run("model --dim batch=2 --estimate", path)
    assert (status, error) == (0, "planning: 6 of 6 nodes\n")
    assert any(row.startswith("1 Relu Reshape Softmax float32[8, 16] 1 ") for row in rows(output))
    assert {"planned 4 in 2 kernels, with 2 distinct plans", "skipped 1 1 Einsum"} <= set(rows(output))
    assert f"{tiling.estimate(tiling.plan_model(path, dims={'batch': 2})).time_us:.1f} us (" in output


def test_json_is_the_python_result(path):
    output = run("model --json --no-fuse --platform Ascend950 --dims '{\"batch\": 3}'", path)[1]
    assert json.loads(output) == tiling.plan_model(path, "Ascend950", {"batch": 3}, False).to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--dim batch=1"),
        ("--dim batch", "write NAME=SIZE"),
        ("--dim batch=x", "must be a whole number"),
        ("--dim batch=1 --dim batch=2", "given twice"),
        ("--dims 3", "must be a JSON object"),
        ("--dim batch=1 --units 2", "-o DIR"),
    ],
)
def test_bad_options(path, options, message):
    status, _, error = run(f"model {options}", path)
    assert (status, message in error) == (2, True)


def test_the_bundle_and_its_manifest(path, tmp_path):
    model, folder, odd = small(), tmp_path / "out", "*/ [red]\x1b[2J\n#error odd"
    model.graph.node[3].name = odd
    onnx.save(model, path)
    status, output, _ = run("model --dim batch=2 --no-fuse --units 2 -o", folder, path)
    assert (status, "\x1b" in output, "[red]" in output) == (0, False, True)
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["format_version"], len(manifest["units"])) == (2, 2)
    assert [row["nodes"] for row in manifest["kernels"]] == [["Add_2"], [odd], ["Softmax_5"]]
    assert [step["kind"] for step in manifest["steps"]] == ["skipped", "kernel", "kernel", "view", "kernel"]
    assert manifest["kernels"][2]["inputs"] == [{"name": "v", "shape": [8, 16], "dtype": "float32"}]
    sources = {name: tensor["source"] for name, tensor in manifest["tensors"].items()}
    assert sources == {"x": "input", "w": "initializer", "n": "folded"} | dict.fromkeys("marvy", "step")
    planned = tiling.plan_model(path, dims={"batch": 2}, fuse=False)
    assert tiling.generate(planned, units=2)["manifest.json"] == (folder / "manifest.json").read_text()
    for row, kernel in zip(manifest["kernels"], planned.kernels, strict=True):
        text = (folder / row["unit"]).read_text()
        assert (row["kernel"] in text, "odd" in text) == (True, False)
        assert row["tiling_data"] == kernel.plan.tiling_data.hex()

    # A model without kernels has a manifest too, and the files of the last run go.
    onnx.save(model_of("(float[2, 2] x) => (float[] y)", "y = Hardmax(x)"), path)
    assert run("model -o", folder, path)[0] == 0
    assert [file.name for file in folder.iterdir()] == ["manifest.json"]


def test_a_name_cannot_add_a_line_to_the_table(path):
    model = small()
    model.graph.node[0].name = "first\nsecond"
    onnx.save(model, path)
    assert "first\\nsecond  Einsum" in run("model --dim batch=2", path)[1]
