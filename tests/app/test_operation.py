"""The service in operation: its limits, lanes, settings, log, metrics and stop."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

import tiling
from app.main import app
from app.service import jobs, lanes, planning, routing
from app.service.bodies import BatchRequest
from app.service.replies import GenerateReply
from app.service.settings import PREFIX, Settings, settings
from tests.app.test_service import CHECK, CUSTOM, MIB, OWN, REAL, refused

client = TestClient(app)
ROOT = Path(__file__).parents[2]
TENSOR = {"shape": [8], "dtype": "fp16"}


@pytest.fixture
def configure(monkeypatch):
    def set_all(**values):
        for name, value in values.items():
            monkeypatch.setenv(PREFIX + name.upper(), str(value))
        settings.cache_clear()

    yield set_all
    settings.cache_clear()


def split(outputs):
    return {"op": "split", "shape": [outputs, 16], "dtype": "fp16", "attrs": {"num_outputs": outputs}}


LIMITS = {
    "rank": ("plan", lambda n: REAL | {"shape": [1] * n}, 32, "32"),
    "elements": ("plan", lambda n: REAL | {"shape": [n]}, 2**48, "2^48"),
    "elements as a product": ("plan", lambda n: REAL | {"shape": [2, n]}, 2**47, "2^48"),
    "inputs": (
        "plan",
        lambda n: {"op": "concat", "inputs": [TENSOR] * n, "attrs": {"axis": 0}},
        4096,
        "4,096",
    ),
    "outputs": ("plan", split, 4096, "4,096"),
    "expression": (
        "plan",
        lambda n: TENSOR | {"op": "fused", "attrs": {"expr": "x0 +".ljust(n - 1) + "1"}},
        8192,
        "8,192",
    ),
    "header": ("plan", lambda n: OWN | {"struct": OWN["struct"].ljust(n)}, MIB, "1 MiB"),
    "batch": ("plan/batch", lambda n: {"requests": [REAL] * n}, 10_000, "10,000"),
    "simulation": ("simulate", lambda n: REAL | {"shape": [n], "dtype": "fp16"}, 2**23, "2^24"),
}


@pytest.mark.parametrize("chunked", [False, True], ids=["sized", "chunked"])
@pytest.mark.parametrize(("route", "body", "most", "words"), LIMITS.values(), ids=LIMITS)
def test_a_limit_is_reached_and_not_passed(route, body, most, words, chunked):
    def send(size):
        raw = json.dumps(body(size)).encode()
        return client.post(f"/v1/{route}", content=iter([raw[:9], raw[9:]]) if chunked else raw)

    reached = send(most)
    assert reached.status_code == 200, reached.text
    assert all(result["ok"] for result in reached.json().get("results", [reached.json()]))
    assert words in refused(send(most + 1))["msg"]


def test_the_local_simulation_limit(monkeypatch):
    class Admitted(Exception):
        pass

    def sample(*_):
        raise Admitted  # before 4 GiB are allocated

    at, above = (tiling.plan("real", [size], "fp16") for size in (2**30, 2**30 + 1))
    monkeypatch.setattr(type(at.variant), "sample", sample)
    with pytest.raises(Admitted):
        tiling.simulate(at)
    with pytest.raises(tiling.TilingError, match="4,294,967,296"):
        tiling.simulate(above)
    with pytest.raises(Admitted):
        tiling.simulate(above, max_bytes=2**33)


def test_a_batch_is_cut_at_the_reply_limit(configure):
    configure(reply_bytes=MIB)
    answer = planning.planned_batch(BatchRequest(requests=[REAL] * 2000))
    planned = [result for result in answer["results"] if "ok" in result]
    rest = [result["error"] for result in answer["results"][len(planned) :]]
    assert 0.8 * MIB < len(routing.encoded(answer)) <= MIB
    assert [error["loc"][2] for error in rest] == list(range(len(planned), 2000))
    assert all("limit of 1,048,576 B" in error["msg"] for error in rest)


@pytest.mark.parametrize(("excess", "status"), [(0, 200), (1, 422)])
def test_the_reply_limit(configure, excess, status):
    configure(reply_bytes=MIB)
    files = {"a": "x" * (MIB - len('{"files":{"a":""}}') + excess)}
    assert lanes.answer(lambda body: {"files": files}, None, GenerateReply).status_code == status


@pytest.fixture
def lane():
    made = []
    yield lambda *args: made.append(jobs.Lane(*args)) or made[-1]
    for each in made:
        each.kill()


def test_a_lane_takes_its_jobs_and_its_queue_and_no_more(lane):
    one = lane(1, 2, 60)

    async def four():
        return await asyncio.gather(
            *(one.run(partial(time.sleep, 0.1)) for _ in range(4)), return_exceptions=True
        )

    for _ in range(2):
        assert list(map(type, asyncio.run(four()))) == [type(None)] * 3 + [jobs.Full]


def test_a_job_past_its_time_is_ended_and_the_next_one_runs(lane):
    one = lane(1, 2, 1)
    first = asyncio.run(one.run(os.getpid))

    async def three():
        return await asyncio.gather(
            *(one.run(partial(time.sleep, 600)) for _ in range(3)), return_exceptions=True
        )

    running, _, waiting = asyncio.run(three())
    assert (type(running), type(waiting)) == (jobs.Overtime, jobs.Full)
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)
    assert asyncio.run(one.run(os.getpid)) not in (first, os.getpid())


def test_a_process_that_dies_fails_one_job(lane):
    one = lane(1, 0, 60)
    with pytest.raises(jobs.Lost):
        asyncio.run(one.run(partial(os._exit, 1)))
    assert asyncio.run(one.run(partial(print, "stray output"))) is None


@pytest.mark.parametrize(("fault", "status"), [(jobs.Full, 429), (jobs.Overtime, 422), (jobs.Lost, 503)])
def test_trouble_in_the_long_lane_leaves_single_plans_alone(monkeypatch, fault, status):
    async def run(job):
        raise fault

    monkeypatch.setattr(lanes.lanes().long, "run", run)
    slow = [
        ("/v1/simulate", REAL),
        ("/v1/generate", {"requests": [REAL]}),
        ("/v1/plan/batch", {"requests": [REAL] * 17}),
        ("/v1/plan/batch", {"requests": [split(65)]}),
        ("/v1/plan", OWN | {"struct": OWN["struct"].ljust(20_000)}),
        ("/v1/plan", {"op": "concat", "inputs": [TENSOR] * 65, "attrs": {"axis": 0}}),
        ("/v1/estimate", TENSOR | {"op": "fused", "attrs": {"expr": "x0" + "+x0" * 100}}),
    ]
    for path, body in slow:
        response = client.post(path, json=body)
        refused(response, status)
        assert response.headers.get("retry-after") == (None if status == 422 else "1")
        assert str(status) in app.openapi()["paths"][path]["post"]["responses"]
    quick = [("plan", REAL), ("plan", OWN), ("check", CHECK), ("plan/batch", {"requests": [REAL] * 16})]
    assert [client.post(f"/v1/{route}", json=body).status_code for route, body in quick] == [200] * 4


@pytest.mark.parametrize(("name", "value"), [("jobs", 0), ("listen_port", "x"), ("job_seconds", "nan")])
def test_a_bad_setting_is_named(configure, name, value):
    configure(**{name: value})
    with pytest.raises(tiling.TilingError, match=f"^{PREFIX}{name.upper()}: should be .*, not '{value}'$"):
        settings()


def test_the_docs_list_every_route_and_setting():
    text = (ROOT / "docs" / "service.md").read_text()
    routes = [f"{method.upper()} {path}" for path, item in app.openapi()["paths"].items() for method in item]
    assert [
        name for name in (*routes, *map(str.upper, Settings.model_fields)) if f"`{name}`" not in text
    ] == []


@pytest.mark.parametrize(("given_id", "kept"), [("a-1", True), ('a","status":1', False), ("a" * 129, False)])
def test_a_request_has_one_line_that_its_client_cannot_break(caplog, given_id, kept):
    response = client.get("/a%0A%22%1B%E2%80%A8" + "b" * 5000, headers={"x-request-id": given_id})
    [line] = "\n".join(caplog.messages).splitlines()
    entry = json.loads(line)
    assert line.isascii()
    assert (entry["id"], entry["status"]) == (response.headers["x-request-id"], 404)
    assert (entry["id"] == given_id) == kept
    assert entry["path"] == '/a\n"\x1b\u2028'.ljust(200, "b")


def test_a_failure_has_an_id_too(monkeypatch, caplog):
    monkeypatch.setattr(tiling, "plan", None)
    response = TestClient(app, raise_server_exceptions=False).post("/v1/plan", json=REAL)
    entry = json.loads(caplog.messages[0])
    assert (entry["id"], entry["status"]) == (response.headers["x-request-id"], 500)


def counts(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [s for family in families for s in family.samples if s.name == "ascend_tiling_requests_total"]
    return {(s.labels["method"], s.labels["route"], s.labels["status"]): s.value for s in samples}


def test_a_client_cannot_add_series():
    def visit(n):
        client.get(f"/nowhere{n}")
        client.get(f"/v1/platforms/chip{n}")
        client.request(f"VERB{n}", "/healthz")
        return counts(client)

    counts(client)
    before, after = visit(1), visit(2)
    key = "GET", "/v1/platforms/{name:path}", "422"
    assert before.keys() == after.keys()
    assert after[key] == before[key] + 1


@contextmanager
def serving(*options, **values):
    command = [sys.executable, "-m", "app", "serve", *options]
    env = os.environ | {PREFIX + name.upper(): str(value) for name, value in values.items()}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=env, start_new_session=True, **output) as server:
        watchdog = threading.Timer(180, os.killpg, (server.pid, signal.SIGKILL))
        watchdog.start()
        try:
            yield server
        finally:
            server.terminate()
            server.wait()
            watchdog.cancel()


def test_serve_refuses_a_bad_setting_in_one_line():
    with serving(workers="many") as server:
        [line] = server.stdout.read().splitlines()
        assert server.wait() == 2
    assert "ASCEND_TILING_WORKERS: should be a valid integer, not 'many'" in line


def test_two_workers_count_together_and_finish_their_work_when_stopped():
    with serving("--workers", "2", listen_port=0) as server:
        port = next(int(found[1]) for line in server.stdout if (found := re.search(r"1:(\d+) ", line)))
        for _ in range(2):
            next(line for line in server.stdout if "startup complete" in line)
        # A new connection for each request, so that both workers take some.
        options = {"trust_env": False, "timeout": 120, "headers": {"connection": "close"}}
        with (
            httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as http,
            ThreadPoolExecutor(8) as pool,
        ):
            ids = set(pool.map(lambda _: http.post("/v1/plan", json=REAL).headers["x-request-id"], range(60)))
            assert [counts(http)["POST", "/v1/plan", "200"] for _ in range(6)] == [60] * 6

        body = json.dumps(REAL).encode()
        head = "POST /v1/simulate HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\n"
        head += f"Content-Length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rb") as reply:
            link.sendall(head.encode())
            assert b" 100 " in reply.readline()  # the request is in hand
            server.terminate()
            log = []
            while "Shutting down" not in "".join(log[-1:]):
                log.append(next(server.stdout))
            link.sendall(body)
            assert b" 200 OK" in reply.read()
        log += server.stdout  # ends once every process has, the jobs' too
        assert server.wait() == 0
    logged = [json.loads(line)["id"] for line in log if "/v1/plan" in line]
    assert (len(ids), sorted(logged)) == (60, sorted(ids))
    assert "Traceback" not in "".join(log)


@given(
    st.sampled_from([REAL, REAL | {"dtype": "fp16"}, CUSTOM, CUSTOM | {"op": "add", "attrs": {}}]),
    st.builds(lambda size, shift: size << shift, st.integers(0, 5000), st.integers(0, 30)),
    st.sampled_from(["A2", "310P3", {"cores": 7, "ub_bytes": 8192}, {"ub_bytes": 2**24}]),
    st.booleans(),
)
def test_the_quick_proof_changes_no_reply(request_, size, platform, vendor):
    body = request_ | {"shape": [size], "platform": platform}
    if vendor and size and body["op"] != "add":
        body["strategy"] = "cann"
    quick, checked = tiling.plan(**body), tiling.plan(**body)
    checked._plain = False
    assert json.dumps(quick.to_dict()) == json.dumps(checked.to_dict())
