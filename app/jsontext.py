"""JSON text, read and written alike by the service and the command line."""

import json
import re
from typing import Any

from tiling.core.jsontext import loads

__all__ = ["dumps", "loads"]

_STRING_OR_CONSTANT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|Infinity|NaN')
_CONSTANTS = {"Infinity": "1e999", "NaN": "null"}


def dumps(value: Any, indent: int | None = None) -> str:
    """Standard JSON in ASCII. Infinity becomes 1e999, which reads back the same, and NaN becomes null."""
    text = json.dumps(value, indent=indent, separators=None if indent else (",", ":"))
    if "Infinity" in text or "NaN" in text:
        return _STRING_OR_CONSTANT.sub(lambda match: _CONSTANTS.get(match[0], match[0]), text)
    return text
