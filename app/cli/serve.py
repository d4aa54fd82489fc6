"""`ascend-tiling serve`."""

import os
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

Host = Annotated[
    str | None, Option(help="The address to listen on; 127.0.0.1 by default. There is no authentication.")
]
Port = Annotated[int | None, Option(min=0, max=65535, help="The port; 8000 by default. 0 takes a free one.")]
Workers = Annotated[
    int | None, Option(min=1, max=256, help="The processes that take requests; 1 by default.")
]


def serve(host: Host = None, port: Port = None, workers: Workers = None) -> None:
    """Start the HTTP service. Its settings are environment variables that start with ASCEND_TILING_."""
    import uvicorn

    from app.service.settings import settings

    given = settings()
    workers = workers or given.workers
    with ExitStack() as stack:
        if workers > 1:
            # prometheus-client sums over processes through files in this folder.
            folder = stack.enter_context(TemporaryDirectory(prefix="ascend-tiling-metrics-"))
            os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", folder)
        uvicorn.run(
            "app.main:app",
            host=host or given.listen_host,
            port=given.listen_port if port is None else port,
            workers=workers,
            access_log=False,
            timeout_graceful_shutdown=given.stop_seconds,
        )
