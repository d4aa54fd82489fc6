import asyncio
import inspect
import json
import threading

import pytest
from fastapi.testclient import TestClient

import platform_profiles
import tiling
from app.main import app

client = TestClient(app)

REAL = {"op": "real", "shape": [8, 125001], "dtype": "complex64"}
CUSTOM = {"op": "custom", "shape": [1000003], "dtype": "fp16", "attrs": {"ub_bytes_per_element": 12}}
HEADER = """struct T { uint32_t smallCoreDataNum, bigCoreDataNum, finalBigTileNum, finalSmallTileNum,
    chunk, smallTailDataNum, bigTailDataNum, tailBlockNum; float scale; };"""
OWN = CUSTOM | {"struct": HEADER, "names": {"chunk": "tileDataNum"}}
OWN["attrs"] = CUSTOM["attrs"] | {"extra": {"scale": 0.5}}
FAULTY = tiling.plan("real", [96, 1024], "complex64", strategy="cann")
CHECK = {"fields": dict(FAULTY.fields), "shape": [96, 1024], "dtype": "complex64", "op": "real"}
MIB = 2**20


def strict_json(response):
    """What a parser that knows only standard JSON and valid Unicode would read."""
    value = json.loads(response.content, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))
    json.dumps(value, ensure_ascii=False).encode()
    return value


def refused(response, status=422):
    assert response.status_code == status, response.text[:300]
    [problem] = strict_json(response)["detail"]
    assert problem.keys() - {"ctx"} == {"type", "loc", "msg"}
    assert len(problem["msg"]) < 1000
    return problem


@pytest.mark.parametrize(
    "body",
    [
        REAL,
        CUSTOM,
        OWN,
        REAL | {"shape": [96, 1024], "strategy": "cann"},
        REAL | {"shape": "8x2048", "dtype": "DT_FLOAT", "platform": "a3"},
        REAL | {"shape": [], "cores": 10**30},
        REAL | {"shape": 0, "platform": None, "strategy": None, "attrs": None},
        REAL | {"shape": [2**48], "platform": {"cores": 3, "ub_bytes": 8192}, "tile": 64, "buffering": 1},
        {"op": "Real", "inputs": [{"shape": "(659,)", "dtype": "half"}], "platform": "310P3"},
    ],
)
def test_a_plan_is_its_to_dict(body):
    response = client.post("/v1/plan", json=body)
    expected = tiling.plan(**body).to_dict()
    assert response.status_code == 200
    assert response.json() == expected
    assert list(response.json()["fields"]) == list(expected["fields"])


@pytest.mark.parametrize(
    "body",
    [
        CHECK,
        CHECK | {"fields": ", ".join(f"{name}={value}" for name, value in FAULTY.fields.items())},
        {key: OWN[key] for key in ("shape", "dtype", "struct", "names")}
        | {"fields": tiling.plan(**OWN).tiling_data.hex(), "block_dim": 48}
        | {"copy": "DataCopyPad", "ub_bytes_per_element": 14, "ub_fixed_bytes": 64},
    ],
)
def test_a_check_is_its_to_dict(body):
    response = client.post("/v1/check", json=body)
    expected = tiling.check(**body).to_dict()
    assert (response.status_code, expected["ok"]) == (200, False)
    assert response.json() == expected


@pytest.mark.parametrize(
    ("schema", "function"), [("PlanRequest", tiling.plan), ("CheckRequest", tiling.check)]
)
def test_a_body_has_the_keywords_of_its_function(schema, function):
    keywords = inspect.signature(function).parameters
    assert app.openapi()["components"]["schemas"][schema]["properties"].keys() == set(keywords)


@pytest.mark.parametrize(
    ("change", "loc", "words"),
    [
        ({"shape": [8, True]}, ["shape"], "not True"),
        ({"shape": [1.5]}, ["shape"], "not 1.5"),
        ({"shape": [-1, 8]}, ["shape"], "unknown dimension"),
        ({"shape": ["8"]}, ["shape"], "whole number"),
        ({"shape": True}, ["shape"], "not True"),
        ({"shape": [1] * 33}, ["shape"], "limit of 32"),
        ({"shape": [2**48 + 1]}, ["shape"], "2^48"),
        ({"shape": None}, ["shape"], "missing"),
        ({"shap": [1]}, ["shap"], "did you mean shape"),
        ({"dtype": "flaot16"}, ["dtype"], "did you mean float16"),
        ({"dtype": 1}, ["dtype"], "string"),
        ({"op": "rael"}, ["op"], "real"),
        ({"cores": "8"}, ["cores"], "integer"),
        ({"cores": True}, ["cores"], "integer"),
        ({"buffering": 3}, ["buffering"], "2"),
        ({"tile": 10**9}, ["tile"], "largest that fits"),
        ({"platform": {"core": 8}}, ["platform"], "did you mean cores"),
        ({"platform": {"cores": 0}}, ["platform", "cores"], "from 1"),
        ({"platform": {"ub_bytes": 300}}, ["platform"], "too small for one tile"),
        ({"names": {"a": 1}}, ["names", "a"], "string"),
        (
            {"inputs": [{"shape": [1], "dtype": "f16"}, {"shape": [-1], "dtype": "f16"}]},
            ["inputs", 1, "shape"],
            "-1",
        ),
        ({"inputs": [{"shape": [1], "dtype": "f16", "format": "ND"}]}, ["inputs", 0], "unknown key 'format'"),
        ({"inputs": [{"shape": [1], "dtype": "f16"}] * 4097}, ["inputs"], "4,096"),
        ({"op": "custom"}, ["attrs", "ub_bytes_per_element"], "needs"),
        ({"struct": " " * (MIB + 1)}, ["struct"], "limit"),
    ],
)
def test_bad_input_is_located(change, loc, words):
    problem = refused(client.post("/v1/plan", json=REAL | change))
    assert problem["loc"] == ["body", *loc]
    assert words in problem["msg"]


@pytest.mark.parametrize("path", ["/v1/plan", "/v1/plan/batch", "/v1/check", "/v1/decode"])
@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (b"", "not valid JSON"),
        (b"{'op': 'real'}", "column 2"),
        (b"{}", "missing"),
        (b"[]", "must be a JSON object"),
        (b"null", "must be a JSON object"),
        (b'{"op": "\xff"}', "not UTF-8"),
        ('{"op": "real"}'.encode("utf-16"), "not UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"op": "real", "op": "custom"}', "'op' is given twice"),
        (rb'{"\ud800": 1}', "unknown key"),
    ],
    ids=lambda value: ascii(value[:16]),
)
def test_an_unreadable_body_is_refused(path, raw, words):
    assert words in refused(client.post(path, content=raw))["msg"]


def slots(value, path=()):
    """The path of every value in a body."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from slots(item, (*path, key))


AWKWARD = ["NaN", "-Infinity", "1e999", "9" * 400, "-" + "9" * 4000, "9" * 5000, r'"\ud800"', r'"\u0000"']
AWKWARD += [r'{"\udfff": NaN}', "[" * 600 + "]" * 600, '{"a":' * 600 + "1" + "}" * 600]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "/v1/plan",
            OWN | {"platform": {"cores": 8, "base": "A2"}, "cores": 4, "tile": 64, "struct_name": "T"},
        ),
        ("/v1/plan", {"op": "real", "inputs": [{"shape": [8], "dtype": "f16"}], "strategy": "cann"}),
        ("/v1/check", CHECK | {"op": None, "block_dim": 48, "ub_bytes_per_element": 8, "names": None}),
    ],
)
def test_awkward_json_anywhere_gets_a_standard_reply(path, body):
    for *parents, last in slots(body):
        target = changed = json.loads(json.dumps(body))
        for key in parents:
            target = target[key]
        target[last] = "@"
        for value in AWKWARD:
            response = client.post(path, content=json.dumps(changed).replace('"@"', value))
            assert response.status_code in (200, 422)
            assert ("ok" in strict_json(response)) == (response.status_code == 200)


def test_an_infinite_field_reads_back_from_standard_json():
    body = OWN | {"attrs": CUSTOM["attrs"] | {"extra": {"scale": float("-inf")}}}
    assert strict_json(client.post("/v1/plan", content=json.dumps(body))) == tiling.plan(**body).to_dict()


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_body_is_json_whatever_its_content_type(content_type, encoding):
    headers = {"content-type": content_type} if content_type else {}
    response = client.post("/v1/plan", content=json.dumps(REAL).encode(encoding), headers=headers)
    assert response.json() == tiling.plan(**REAL).to_dict()


def test_one_bad_item_fails_alone():
    bad = [REAL | {"shape": [-1]}, 7, None, [REAL], REAL | {"shap": 1}, REAL | {"tile": float("nan")}, {}]
    response = client.post("/v1/plan/batch", content=json.dumps({"requests": [REAL, *bad, CUSTOM]}))
    first, *errors, last = response.json()["results"]
    assert response.status_code == 200
    assert (first, last) == (tiling.plan(**REAL).to_dict(), tiling.plan(**CUSTOM).to_dict())
    assert [list(result) for result in errors] == [["error"]] * len(bad)
    assert [result["error"]["loc"][2] for result in errors] == list(range(1, len(bad) + 1))
    assert errors[0]["error"]["loc"] == ["body", "requests", 1, "shape"]


@pytest.mark.parametrize("count", [0, 10_000])
def test_a_batch_up_to_the_limit_is_answered(count):
    assert len(client.post("/v1/plan/batch", json={"requests": [0] * count}).json()["results"]) == count


@pytest.mark.parametrize(("requests", "words"), [([0] * 10_001, "limit of 10,000"), (REAL, "must be a list")])
def test_a_bad_batch_is_refused(requests, words):
    problem = refused(client.post("/v1/plan/batch", json={"requests": requests}))
    assert problem["loc"] == ["body", "requests"]
    assert words in problem["msg"]


@pytest.mark.parametrize(
    "send", [bytes, lambda body: iter([body[:MIB], body[MIB:]])], ids=["sized", "chunked"]
)
def test_the_body_limit(send):
    body = json.dumps(REAL).encode().ljust(8 * MIB)
    assert client.post("/v1/plan", content=send(body)).status_code == 200
    assert "8 MiB" in refused(client.post("/v1/plan", content=send(body + b" ")), 413)["msg"]


def call(receive, path="/v1/plan", headers=()):
    """The status for a request whose body arrives through `receive`."""
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": list(headers)}
    asyncio.run(app(scope, receive, send))
    return sent[0]["status"]


@pytest.mark.parametrize(("headers", "reads"), [([], 9), ([(b"content-length", b"99999999")], 0)])
def test_reading_stops_at_the_limit(headers, reads):
    chunks = []

    async def receive():
        chunks.append(MIB)
        return {"type": "http.request", "body": bytes(MIB), "more_body": len(chunks) < 20}

    assert (call(receive, headers=headers), len(chunks)) == (413, reads)


def test_a_client_that_leaves_raises_nothing():
    async def receive():
        return {"type": "http.disconnect"}

    assert call(receive) == 400


@pytest.mark.parametrize(
    ("path", "body", "on_loop"),
    [("/v1/plan", REAL, True), ("/v1/plan", OWN, False), ("/v1/plan/batch", {"requests": [REAL]}, False)],
)
def test_only_a_small_plan_runs_on_the_event_loop(monkeypatch, path, body, on_loop):
    threads, plan = [], tiling.plan
    monkeypatch.setattr(tiling, "plan", lambda **keys: threads.append(threading.get_ident()) or plan(**keys))

    async def receive():
        return {"type": "http.request", "body": json.dumps(body).encode()}

    assert call(receive, path) == 200
    assert threads == [threading.get_ident()] * on_loop


def test_a_path_is_never_opened(tmp_path):
    ini, header = tmp_path / "chip.ini", tmp_path / "tiling.h"
    ini.write_text("[version]\n")
    header.write_text(HEADER)
    for platform in (str(ini), {"base": str(ini)}):
        assert (
            "not a chip name" in refused(client.post("/v1/plan", json=REAL | {"platform": platform}))["msg"]
        )
    assert "not a chip name" in refused(client.get(f"/v1/platforms/{ini}"))["msg"]
    assert "not its path" in refused(client.post("/v1/plan", json=OWN | {"struct": str(header)}))["msg"]


def test_platforms():
    chips = [platform_profiles.get(name).to_dict() for name in platform_profiles.names()]
    listed = client.get("/v1/platforms").json()
    assert listed == {"platforms": chips}
    assert client.get("/v1/platforms/ascend910b").json()["name"] == "Ascend910B1"
    assert client.get("/v1/platforms/Atlas 200I/500 A2").json()["name"] == "Ascend310B1"
    problem = refused(client.get("/v1/platforms/Ascend910B9"))
    assert problem["loc"] == ["path", "name"]
    assert "did you mean" in problem["msg"]


def test_ops_and_health():
    listed = client.get("/v1/ops").json()
    assert listed == {"ops": tiling.ops.describe()}
    assert client.get("/healthz").json() == {"status": "ok"}


@pytest.mark.parametrize("path", ["/v1/plan", "/v1/plan/batch", "/v1/check", "/v1/decode"])
def test_the_openapi_examples_are_real(path):
    route = client.get("/openapi.json").json()["paths"][path]["post"]
    bodies, answers = (
        part["content"]["application/json"]["examples"]
        for part in (route["requestBody"], route["responses"]["200"])
    )
    assert bodies
    for name, example in bodies.items():
        assert client.post(path, json=example["value"]).json() == answers[name]["value"]
