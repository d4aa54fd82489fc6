"""`ascend-tiling serve`."""

from typing import Annotated

from typer import Option

Host = Annotated[str, Option(help="The address to listen on. The service has no authentication.")]
Port = Annotated[int, Option(min=0, max=65535, help="The port; 0 takes a free one.")]
Workers = Annotated[int, Option(min=1, help="The number of processes.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000, workers: Workers = 1) -> None:
    """Start the HTTP service."""
    import uvicorn

    uvicorn.run("app.main:app", host=host, port=port, workers=workers)
