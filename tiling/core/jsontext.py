"""Reading a user's JSON."""

import json
from collections import Counter
from typing import Any

from tiling.core.errors import TilingError, show


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise KeyError(key)
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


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
