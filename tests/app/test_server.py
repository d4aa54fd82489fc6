"""`ascend-tiling serve` as a real Uvicorn process on loopback."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import httpx
import pytest

import tiling

ROOT = Path(__file__).parents[2]
REQUEST = {"op": "real", "shape": [8, 125001], "dtype": "complex64"}


@pytest.mark.parametrize("workers", ["1", "2"])
def test_serve_answers_and_stops_cleanly_beside_a_users_package_named_app(tmp_path, workers):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__init__.py").write_text("")
    # What pip writes for the entry point.
    module, function = re.search(
        r'ascend-tiling = "(.*):(.*)"', (ROOT / "pyproject.toml").read_text()
    ).groups()
    script = tmp_path / "ascend-tiling"
    script.write_text(f"from {module} import {function}\nif __name__ == '__main__': {function}()")
    command = [sys.executable, script, "serve", "--port", "0", "--workers", workers]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=env, **output) as server:
        watchdog = threading.Timer(120, server.kill)
        watchdog.start()
        try:
            url = next(match[0] for line in server.stdout if (match := re.search(r"http://\S+", line)))
            assert url.startswith("http://127.0.0.1:")
            for _ in range(int(workers) if workers != "1" else 0):
                next(line for line in server.stdout if "startup complete" in line)
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/healthz").json() == {"status": "ok"}
                assert (
                    client.post("/v1/plan", content=json.dumps(REQUEST)).json()
                    == tiling.plan(**REQUEST).to_dict()
                )
                assert client.post("/v1/estimate", json=REQUEST).status_code == 200  # in a job's process
                assert client.post("/v1/plan", json=REQUEST | {"shape": [-1]}).status_code == 422
                assert client.post("/v1/plan", content=iter([b" " * 2**20] * 9)).status_code == 413
                assert client.get("/healthz").status_code == 200
        finally:
            server.terminate()
            log = server.stdout.read()
            watchdog.cancel()
    assert "Application shutdown complete" in log
    assert '"path":"/v1/estimate","status":200' in log
    assert "Traceback" not in log
