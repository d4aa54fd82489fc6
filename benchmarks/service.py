"""The service as real Uvicorn processes on loopback: `python -m benchmarks.service rate|load|latency`."""

import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import count, islice, repeat, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from fastapi import FastAPI

HOST = "127.0.0.1"
SERVICE = ["app", "serve", "--host", HOST, "--port", "0", "--workers", "1"]
ECHO = ["uvicorn", "benchmarks.service:echo_app", "--host", HOST, "--port", "0", "--no-access-log"]
FIELDS = (
    "smallCoreDataNum, bigCoreDataNum, finalBigTileNum, finalSmallTileNum, "
    "tileDataNum, smallTailDataNum, bigTailDataNum, tailBlockNum"
)

echo_app = FastAPI()
_sizes = count(1_000_003, 7919)  # no shape comes twice


@echo_app.post("/v1/plan", response_model=None)
async def echo(body: dict[str, Any]) -> dict[str, Any]:
    return body


class Server(NamedTuple):
    pid: int
    port: int


@contextmanager
def running(module: list[str]) -> Iterator[Server]:
    """A server that logs to a file, as one in service would."""
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        command = [sys.executable, "-m", *module]
        process = subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 120
            while not (found := re.search(r"http://[\d.]+:(\d+) ", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield Server(process.pid, int(found[1]))
        finally:
            process.terminate()
            process.wait()


def post(path: str, body: Any) -> bytes:
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(raw)}\r\n\r\n".encode() + raw


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()


@asynccontextmanager
async def connected(server: Server) -> AsyncIterator[Callable[[bytes], Awaitable[int]]]:
    """A function from a request to its status. HTTPX would cost more than the server under test."""
    reader, writer = await asyncio.open_connection(HOST, server.port)

    async def ask(request: bytes) -> int:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        return int(head[9:12])

    try:
        yield ask
    finally:
        writer.close()


async def drive(server: Server, requests: Iterable[bytes], connections: int) -> Counter[int]:
    """How often each status answered."""
    statuses: Counter[int] = Counter()
    shared = iter(requests)

    async def client() -> None:
        async with connected(server) as ask:
            for request in shared:
                status = await ask(request)
                statuses[status] += 1

    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(connections))), 300)
    return statuses


def real() -> dict[str, Any]:
    return {"op": "real", "shape": [8, next(_sizes)], "dtype": "complex64", "platform": "Ascend910B2"}


def rates(rounds: int = 100, each: int = 160) -> tuple[float, float]:
    """Requests a second of the service and of the echo: the best of short rounds, taken in turn."""

    def rate(server: Server) -> float:
        requests = [post("/v1/plan", real()) for _ in range(each)]
        start = time.perf_counter()
        if (statuses := asyncio.run(drive(server, requests, 8))) != {200: each}:
            raise RuntimeError(f"not every request was answered: {statuses}")
        return each / (time.perf_counter() - start)

    with running(SERVICE) as service, running(ECHO) as baseline:
        ours, theirs = zip(*[(rate(service), rate(baseline)) for _ in range(rounds)], strict=True)
    return max(ours), max(theirs)


def rate_ratio() -> float:
    """The rate of `POST /v1/plan`, with its log and metrics, over that of an echo route with neither."""
    ours, theirs = rates()
    return ours / theirs


def own_struct(padding: str = "") -> dict[str, Any]:
    header = f"{padding}struct T {{ int64_t {FIELDS}; }};"
    return real() | {"op": "custom", "attrs": {"ub_bytes_per_element": 16}, "struct": header}


def mixed() -> Iterator[bytes]:
    """Requests for every kind of work; about a third are bad."""
    draw = random.Random(0)

    def plan(**changes: Any) -> bytes:
        return post("/v1/plan", real() | changes)

    def fields() -> dict[str, int]:
        return {name: draw.randrange(4096) for name in FIELDS.split(", ")}

    kinds: list[tuple[float, Callable[[], bytes]]] = [
        (30, plan),
        (20, lambda: plan(op=draw.choice(["add", "relu", "softmax", "transpose"]), dtype="fp16")),
        (3, lambda: plan(strategy="cann")),
        (3, lambda: plan(platform={"cores": draw.randint(1, 64), "ub_bytes": draw.randint(2**14, 2**18)})),
        (1, lambda: plan(op="fused", dtype="fp32", attrs={"expr": f"relu(x0) * {draw.random()}"})),
        (1, lambda: post("/v1/plan", own_struct())),
        (1, lambda: post("/v1/plan/batch", {"requests": [real(), {"op": 7}, real()]})),
        (1, lambda: post("/v1/check", {"fields": fields(), "shape": 9999, "dtype": "fp16", "block_dim": 8})),
        (0.5, lambda: post("/v1/decode", {"fields": fields()})),
        (1, lambda: post("/v1/estimate", real())),
        (0.2, lambda: plan(strategy="tuned")),
        (0.3, lambda: post("/v1/simulate", real() | {"shape": draw.randrange(10**5)})),
        (0.1, lambda: post("/v1/generate", {"requests": [real()]})),
        (5, lambda: get(draw.choice(["/healthz", "/v1/platforms/A2"]))),
        (0.1, lambda: get("/metrics")),
        (10, lambda: plan(shape=[-next(_sizes)])),
        (5, lambda: plan(dtype=f"float{next(_sizes)}")),
        (5, lambda: plan(**{f"key{next(_sizes)}": 1})),
        (8, lambda: post("/v1/plan", draw.randbytes(draw.randrange(200)))),
        (5, lambda: get(f"/{next(_sizes)}")),
        (1, lambda: get("/v1/plan")),
        (0.02, lambda: post("/v1/plan", bytes(8 * 2**20 + 1))),
    ]
    weights, makers = zip(*kinds, strict=True)
    while True:
        yield draw.choices(makers, weights)[0]()


def resident_mib(server: Server) -> tuple[float, float]:
    """Of the server, and of its job processes together. This reads Linux's /proc."""

    def mib(pid: int | str) -> float:
        return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024

    lists = Path(f"/proc/{server.pid}/task").glob("*/children")
    return mib(server.pid), sum(mib(pid) for file in lists for pid in file.read_text().split())


def load(total: int = 100_000, connections: int = 64, steps: int = 10) -> bool:
    """Whether no reply was a 5xx, and memory grew by less than 5% over the second half."""
    statuses: Counter[int] = Counter()
    requests, memory, start = mixed(), [], time.perf_counter()
    with running(SERVICE) as server:
        for _ in range(steps):
            statuses += asyncio.run(drive(server, islice(requests, total // steps), connections))
            own, jobs = resident_mib(server)
            memory.append(own + jobs)
            print(f"{statuses.total():>7,} requests: server {own:.1f} MiB, jobs {jobs:.1f} MiB", flush=True)
    print(f"{time.perf_counter() - start:.0f} s, statuses {dict(sorted(statuses.items()))}")
    return max(statuses) < 500 and memory[-1] < 1.05 * memory[steps // 2 - 1]


def latency(seconds: float = 6) -> None:
    """How long quick requests take while four connections keep sending slow ones."""
    add = {"op": "add", "shape": [2**24 // 3], "dtype": "fp32"}
    slow = {
        "nothing": None,
        "simulations": post("/v1/simulate", add),
        "batches of 10,000": post("/v1/plan/batch", {"requests": [real() for _ in range(10_000)]}),
        "generation": post("/v1/generate", {"requests": [add | {"cores": n + 1} for n in range(1000)]}),
        "1 MiB headers": post("/v1/plan", own_struct("int a;\n" * 149_000)),
    }
    quick = {
        "/healthz": lambda: get("/healthz"),
        "plan": lambda: post("/v1/plan", real()),
        "plan with a header": lambda: post("/v1/plan", own_struct()),
    }

    async def probe(server: Server, request: bytes | None) -> str:
        end = time.perf_counter() + seconds
        stream = takewhile(lambda _: time.perf_counter() < end, repeat(request)) if request else ()
        work = asyncio.create_task(drive(server, stream, 4))
        times: dict[str, list[float]] = {name: [] for name in quick}
        async with connected(server) as ask:
            while time.perf_counter() < end:
                for name, make in quick.items():
                    await asyncio.sleep(0.005)
                    start = time.perf_counter()
                    if await ask(make()) != 200:
                        raise RuntimeError(f"{name} was refused")
                    times[name].append(1000 * (time.perf_counter() - start))
        cells = [f"{name} {statistics.median(ms):.1f} / {max(ms):.0f}" for name, ms in times.items()]
        return f"{', '.join(cells)}; statuses of the slow ones {dict(await work)}"

    with running(SERVICE) as server:
        asyncio.run(drive(server, [quick["plan with a header"]()], 1))
        for name, request in slow.items():
            print(f"beside {name}, median / worst ms: {asyncio.run(probe(server, request))}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["rate"]:
            ours, theirs = rates()
            print(f"{ours:,.0f} plans a second, {theirs:,.0f} echoes: {ours / theirs:.2f}")
        case ["load"]:
            sys.exit(0 if load() else "a reply was a 5xx, or memory grew")
        case ["latency"]:
            latency()
        case _:
            sys.exit(__doc__)
