"""Many kernels in a few translation units: each once, under a name that its content gives it."""

import hashlib
import heapq
from collections.abc import Mapping, Sequence
from typing import Any

from tiling.codegen.names import unused_name


def content_names(stems: Sequence[str], contents: Sequence[Any]) -> list[str]:
    """A name for each, the same for equal contents, whatever else is in the list."""
    keys = [
        (stem, hashlib.sha256(repr(content).encode()).hexdigest())
        for stem, content in zip(stems, contents, strict=True)
    ]
    names: dict[tuple[str, str], str] = {}
    taken: set[str] = set()
    for stem, digest in sorted(set(keys)):
        names[stem, digest] = name = unused_name(f"{stem}_{digest[:8]}", taken)
        taken.add(name)
    return [names[key] for key in keys]


def balanced(sizes: Mapping[str, int], units: int) -> list[list[str]]:
    """The largest first, each into the unit that is smallest so far."""
    loads = [(0, unit) for unit in range(units)]
    members: list[list[str]] = [[] for _ in loads]
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        load, unit = loads[0]
        heapq.heapreplace(loads, (load + sizes[name], unit))
        members[unit].append(name)
    return [sorted(names) for names in members]
