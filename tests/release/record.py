"""Records a release: `python -m tests.release.record FOLDER`, with that release on the import path.

The folders beside this file were written in that way, and are never rewritten.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import onnx

import platform_profiles
import tiling
from tests.release import surface

HEADER = """struct MyTiling {
    uint32_t smallCoreDataNum, bigCoreDataNum, finalBigTileNum, finalSmallTileNum;
    uint32_t tileDataNum, smallTailDataNum, bigTailDataNum, tailBlockNum;
    float scale[2];
};"""
MODEL = """<ir_version: 9, opset_import: ["": 18]>
g (float[batch, 8] x) => (float[?, ?] y) <float[8] bias = {1, 2, 3, 4, 5, 6, 7, 8}, int64[2] to = {-1, 4}> {
    w = Constant<value = float[8, 1] {1, 0, 1, 0, 1, 0, 1, 0}>()
    m = MatMul(x, w)  twice = Add(bias, bias)  a = Add(m, twice)  r = Relu(a)  v = Reshape(r, to)
    y = Softmax(v)
}"""
CASES = '{"op": "relu", "shape": [1001], "dtype": "float16"}\n{"op": "none", "shape": [1], "dtype": "f16"}\n'
FEEDS = {"x": np.arange(24, dtype=np.float32).reshape(3, 8) / 50}


def tensors(*shapes, dtype="float16"):
    return [{"shape": shape, "dtype": dtype} for shape in shapes]


def plans():
    flat = {"shape": [8, 12501], "dtype": "float16"}
    requests = {
        "real": {"op": "real", "shape": [8, 12501], "dtype": "complex64"},
        "real_cann": {"op": "real", "shape": [96, 1024], "dtype": "complex64", "strategy": "cann"},
        "custom": {"op": "custom", **flat, "attrs": {"ub_bytes_per_element": 12}},
        "own_struct": {"op": "add", **flat, "struct": HEADER, "attrs": {"extra": {"scale": [1, 2]}}},
        "gelu": {"op": "gelu", **flat, "platform": {"cores": 3, "ub_bytes": 16384}},
        "bias": {"op": "add", "inputs": tensors([700, 33], [33])},
        "fused": {"op": "fused", "inputs": tensors([70, 33], [70, 1]), "attrs": {"expr": "relu(x0 + x1)"}},
        "softmax": {"op": "softmax", "inputs": tensors([300, 197])},
        "reduce": {"op": "reduce_sum", "inputs": tensors([300, 197]), "attrs": {"axes": [0]}},
        "transpose": {"op": "transpose", "inputs": tensors([50, 37, 21]), "attrs": {"perm": [2, 0, 1]}},
        "concat": {"op": "concat", "inputs": tensors([370, 11], [370, 40]), "attrs": {"axis": 1}},
        "gather": {"op": "gather", "inputs": tensors([50, 13]) + tensors([70, 9], dtype="int64")},
        "topk": {"op": "topk", "inputs": tensors([50, 301]), "attrs": {"k": 7}},
        "random": {"op": "random_uniform", **flat, "attrs": {"seed": 3}},
        "dropout": {"op": "dropout", **flat, "attrs": {"seed": 5, "ratio": 0.3, "training_mode": True}},
    }
    for name, request in requests.items():
        plan = tiling.plan(**request)
        yield name, plan
        if "strategy" not in request:
            yield f"{name}_tuned", tiling.plan(**request, strategy="tuned")
            tile = {"gelu": 512, "gather": 16, "topk": 1024, "concat": 256}.get(name, 1024)
            yield f"{name}_pinned", tiling.plan(**request, cores=2, tile=tile, buffering=plan.buffering)


def results(scratch):
    made = {f"plan_{name}": plan for name, plan in plans()}
    sound = made["plan_custom"]
    faulty = dict(sound.fields, tailBlockNum=0)
    model = tiling.plan_model(onnx.parser.parse_model(MODEL), dims={"batch": 3})
    scratch.write_text(CASES)
    made |= {
        "report": tiling.check(faulty, [8, 12501], "float16", block_dim=sound.block_dim),
        "report_real": tiling.check(
            made["plan_real_cann"].fields, [96, 1024], "complex64", block_dim=48, op="real"
        ),
        "sweep": tiling.sweep(lambda *case: dict(faulty, block_dim=2), ["float16"]),
        "location": tiling.locate(sound, 5000),
        "estimate": tiling.estimate(made["plan_softmax"]),
        "simulation": tiling.simulate(tiling.plan("relu", [40], "float16")),
        "model_plan": model,
        "model_simulation": tiling.simulate_model(model, FEEDS),
        "case_plans": tiling.plan_cases(scratch, simulate=True),
        "finding": made["plan_real_cann"].findings[0],
        "tensor": sound.inputs[0],
        "platform": platform_profiles.get("Ascend310P3"),
    }
    scratch.unlink()
    return made


def record(folder):
    def write(name, value):
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(item)}" for key, item in value.items())
        (folder / name).write_text(f"{{\n{lines}\n}}\n")

    (folder / "pickles").mkdir(parents=True)
    for part in (surface.exports, surface.commands, surface.routes):
        write(f"{part.__name__}.json", part())
    made = results(folder / "cases.jsonl")
    write("results.json", {name: value.to_dict() for name, value in made.items()})
    others = {"struct": made["plan_own_struct"].struct, "error": tiling.TilingError("shape", "is wrong")}
    for name, value in (made | others).items():
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(value, 4))
    drawn = {
        name: tiling.simulate(made[f"plan_{name}"]).outputs[-1].reshape(-1)[::997].astype(float).tolist()
        for name in ("random", "dropout")
    }
    write("drawn.json", drawn)
    for name, text in tiling.generate([tiling.plan("relu", [1001], "float16")]).items():
        (path := folder / "generated" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
