"""The entry point of `ascend-tiling`. It finds our `app`, even if PYTHONPATH holds a package of that name."""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))
try:
    import app  # noqa: F401 (its modules are found through it from here on)
finally:
    del sys.path[0]

from app.cli.main import main

__all__ = ["main"]
