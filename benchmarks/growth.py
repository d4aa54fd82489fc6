"""Each job against itself at a larger size."""

import itertools
import json
import tempfile
from functools import partial
from pathlib import Path

from onnx import TensorProto, helper

import tiling
from app.service.bodies import BatchRequest
from app.service.planning import planned_batch
from benchmarks.decoders import decoder
from benchmarks.measure import fresh, peak_bytes, time_ratio

# "No slower", with room for noise and for Python's integers, which take a second word from 2^30.
LEVEL = 1.25


def planning(scale, sizes):
    for size in sizes:
        _ = tiling.plan("real", [size * scale + 1], "complex64").findings


def checking(scale, sizes):
    for size in sizes:
        share = size * scale * 16
        loops, tail = divmod(share - 1, 4096)
        fields = {"smallCoreDataNum": share, "finalSmallTileNum": loops + 1, "smallTailDataNum": tail + 1}
        fields |= {"bigCoreDataNum": 0, "finalBigTileNum": 0, "bigTailDataNum": 0}
        fields |= {"tileDataNum": 4096, "tailBlockNum": 0}
        assert tiling.check(fields, [2 * share], "float16", block_dim=2, ub_bytes_per_element=8).ok


def level(job, scale):
    return time_ratio(
        partial(job, scale), partial(job, 1), lambda: [size % 2**21 + 2**10 for size in fresh(500)]
    )


def simulation(scale):
    plan = tiling.plan("add", [fresh(1)[0] % 1000 + 1_000_000 * scale], "float32")
    return partial(tiling.simulate, plan)


def requests(count):
    return [{"op": "add", "shape": [size], "dtype": "float16"} for size in fresh(count)]


def batch(scale):
    body = {"requests": requests(300 * scale)}
    # The route's own function: the service would run it in a process that these clocks do not see.
    return lambda: json.dumps(planned_batch(BatchRequest(**body)))


def model(scale):
    count, ops = 150 * scale, ("Relu", "Exp", "Softmax")
    nodes = [helper.make_node(ops[i % 3], [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
    ends = [helper.make_tensor_value_info("v0", TensorProto.FLOAT, [fresh(1)[0], 8])]
    output = helper.make_empty_tensor_value_info(f"v{count}")
    return partial(tiling.plan_model, helper.make_model(helper.make_graph(nodes, "chain", ends, [output])))


def cases(scale):
    path = Path(FOLDER.name) / "cases.jsonl"
    path.write_text("\n".join(map(json.dumps, requests(300 * scale))))
    return lambda: tiling.plan_cases(path).to_dict()


def growth(job, memory):
    job(1)()
    if memory:
        return peak_bytes(job(10)) / peak_bytes(job(1))
    scales = iter((10, 1) * 5)
    return time_ratio(lambda run: run(), lambda run: run(), lambda: job(next(scales)), rounds=5)


def layers():
    """With the kernels of one layer written already, which would otherwise take most of both times."""

    def planned(model, seq):
        tiling.plan_model(model, dims={"batch": 1, "seq": seq, "past": 5, "total": seq + 5})

    deep, shallow = (partial(planned, decoder(count)) for count in (24, 2))
    shallow(9)
    return time_ratio(deep, shallow, partial(next, itertools.count(10)), rounds=3)


FOLDER = tempfile.TemporaryDirectory()
ROWS = [
    *(
        (f"{job.__name__.title()} at {label} times the elements", partial(level, job, scale), "<=", LEVEL)
        for job in (planning, checking)
        for label, scale in (("10", 10), ("10^6", 10**6))
    ),
    *(
        (
            f"{label} at 10 times the size, {'memory' if memory else 'time'}",
            partial(growth, job, memory),
            "<=",
            12,
        )
        for label, job in (
            ("A simulation", simulation),
            ("A batch", batch),
            ("A model", model),
            ("A case file", cases),
        )
        for memory in (False, True)
    ),
    ("Planning a decoder of 24 layers, over one of 2", layers, "<=", 12),
]
