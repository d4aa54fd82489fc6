"""JSON text, read and written alike by the service and the command line."""

import json
import re
from collections import Counter
from typing import Any

from platform_profiles.errors import TilingError, show


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise KeyError(key)
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
_STRING_OR_CONSTANT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|Infinity|NaN')
_CONSTANTS = {"Infinity": "1e999", "NaN": "null"}


def loads(text: str, argument: str) -> Any:
    """The value of a user's JSON. A key given twice is refused, since one value would be lost."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        reason = f"not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
    except KeyError as error:
        reason = f"the key {show(error.args[0])} is given twice; keep one"
    except RecursionError:
        reason = "the JSON is nested too deeply"
    except ValueError:
        reason = "the JSON holds a number of thousands of digits"
    raise TilingError(argument, reason)


def dumps(value: Any, indent: int | None = None) -> str:
    """Standard JSON in ASCII. Infinity becomes 1e999, which reads back the same, and NaN becomes null."""
    text = json.dumps(value, indent=indent, separators=None if indent else (",", ":"))
    if "Infinity" in text or "NaN" in text:
        return _STRING_OR_CONSTANT.sub(lambda match: _CONSTANTS.get(match[0], match[0]), text)
    return text
