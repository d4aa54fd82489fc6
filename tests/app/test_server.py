"""`ascend-tiling serve` as a real Uvicorn process on loopback."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import httpx

import tiling

REQUEST = {"op": "real", "shape": [8, 125001], "dtype": "complex64"}


def test_serve_answers_on_loopback_and_stops_cleanly():
    command = [sys.executable, "-m", "app", "serve", "--port", "0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **output) as server:
        watchdog = threading.Timer(120, server.kill)
        watchdog.start()
        try:
            url = next(match[0] for line in server.stdout if (match := re.search(r"http://\S+", line)))
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/healthz").json() == {"status": "ok"}
                assert (
                    client.post("/v1/plan", content=json.dumps(REQUEST)).json()
                    == tiling.plan(**REQUEST).to_dict()
                )
                assert client.post("/v1/plan", json=REQUEST | {"shape": [-1]}).status_code == 422
                assert client.post("/v1/plan", content=iter([b" " * 2**20] * 9)).status_code == 413
                assert client.get("/healthz").status_code == 200
        finally:
            server.terminate()
            log = server.stdout.read()
            watchdog.cancel()
    assert "Application shutdown complete" in log
    assert "Traceback" not in log
