"""A matrix product at the command line and over HTTP."""

import json

import tiling
from tests.app.test_cli import run
from tests.app.test_service import client
from tests.cube.test_check import INPUTS, SOUND

OPERANDS = "--input 1024,2048:f16 --input 2048,1536:f16 --input 1536:f16"
SLOW = SOUND | {"usedCoreNum": 12, "singleCoreM": 512}


def test_the_command_draws_the_grid_and_the_budgets():
    cube, (status, output) = tiling.plan("matmul", inputs=INPUTS).cube, run(f"plan matmul {OPERANDS}")[:2]
    rows, (down, across) = [line.split() for line in output.splitlines()], cube["grid"]
    assert status == 0
    assert ["0", *(str(column * down) for column in range(across))] in rows
    for each in cube["budget"]:
        (line,) = [line for line in output.splitlines() if line.startswith(f"  {each['memory']} ")]
        assert f"{each['used']:,}" in line


def test_the_command_checks_compares_and_locates():
    def check(fields, *more):
        return run(f"check --op matmul --template mdl {OPERANDS}", json.dumps(fields), *more)

    status, output = check(SLOW)[:2]
    assert (status, "it uses 12 of the cores" in output) == (0, True)
    status, output = check(SOUND | {"usedCoreNum": 23})[:2]
    assert (status, "set usedCoreNum to 24" in output, "19   -" in output) == (1, True, True)
    assert "core 23" in run(f"locate matmul {OPERANDS} --index 1572863 --fields", json.dumps(SOUND))[1]


def test_the_routes_reply_as_the_functions_do():
    request = {"op": "matmul", "inputs": INPUTS}
    assert client.post("/v1/plan", json=request).json() == tiling.plan(**request).to_dict()
    for fields in (SLOW, SOUND | {"baseM": 0}):
        body = request | {"fields": fields, "template": "mdl"}
        assert client.post("/v1/check", json=body).json() == tiling.check(**body).to_dict()
