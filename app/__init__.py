"""The doors to the engine: the HTTP service and the command line. Nothing imports this package."""


def version() -> str:
    from importlib import metadata

    try:
        return metadata.version("ascend-tiling")
    except metadata.PackageNotFoundError:
        return "unknown"  # a checkout that was never installed
