"""The routes are FastAPI's own: dependencies and reply models apply to them."""

import json
from typing import Annotated

import pytest
from fastapi import Depends, FastAPI, Header, HTTPException
from fastapi.testclient import TestClient
from pydantic import ValidationError

import tiling
from app.main import app
from app.service import estimating, generating, planning, simulating
from tests.app.test_service import CHECK, REAL, refused, strict_json

client = TestClient(app)
BODIES = {
    "/v1/plan": REAL,
    "/v1/plan/batch": {"requests": [REAL]},
    "/v1/check": CHECK,
    "/v1/decode": {"fields": "a=1"},
    "/v1/estimate": REAL,
    "/v1/simulate": REAL | {"shape": [9]},
    "/v1/generate": {"requests": [REAL]},
}
# A sound request: the chip has no instructions for bfloat16.
UNSUPPORTED = {"op": "add", "shape": [64], "dtype": "bfloat16", "platform": "Ascend310P3"}


@pytest.mark.parametrize("path", BODIES)
def test_a_dependency_guards_a_route(path):
    async def authorized(x_token: Annotated[str, Header()]):
        if x_token != "right":
            raise HTTPException(401)

    host = FastAPI()
    for module in (planning, estimating, simulating, generating):
        host.include_router(module.router, dependencies=[Depends(authorized)])

    def send(headers):
        return TestClient(host).post(path, json=BODIES[path], headers=headers)

    assert [send({"x-token": token}).status_code for token in ("wrong", "right")] == [401, 200]
    assert refused(send({}))["loc"] == ["header", "x-token"]


def test_a_reply_model_stops_a_wrong_result(monkeypatch):
    wrong = tiling.plan(**REAL).to_dict() | {"block_dim": "many"}
    monkeypatch.setattr(planning, "planned", lambda body: wrong)
    with pytest.raises(ValidationError, match="block_dim"):
        client.post("/v1/plan", json=REAL)


def test_a_reply_model_lets_new_keys_and_infinity_through(monkeypatch):
    result = tiling.plan(**REAL).to_dict() | {"new": {"a": None}, "attrs": {"low": float("-inf")}}
    result["partition"]["new"] = float("inf")
    monkeypatch.setattr(planning, "planned", lambda body: result)
    assert strict_json(client.post("/v1/plan", json=REAL)) == result


def test_a_lone_surrogate_in_a_field_name_gets_a_reply():
    fields = {name.replace("tailBlockNum", "\ud800"): value for name, value in CHECK["fields"].items()}
    body = CHECK | {"fields": fields, "names": {"\ud800": "tailBlockNum"}}
    assert client.post("/v1/check", content=json.dumps(body)).status_code in (200, 422)


def test_unsupported_is_told_from_bad_input():
    def entries(request):
        for route in ("plan", "estimate", "simulate"):
            yield refused(client.post(f"/v1/{route}", json=request))
        yield refused(client.post("/v1/generate", json={"requests": [request]}))
        yield client.post("/v1/plan/batch", json={"requests": [request]}).json()["results"][0]["error"]

    assert [entry["ctx"] for entry in entries(UNSUPPORTED)] == [{"unsupported": True}] * 5
    assert ["ctx" in entry for entry in entries(UNSUPPORTED | {"shape": [-1]})] == [False] * 5
