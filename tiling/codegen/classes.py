"""The classes for an entry's kernels. Kernels that have much in common share a class template."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tiling.codegen.kernel_class import KernelClass, Method
from tiling.codegen.lines import substituted, words
from tiling.codegen.names import unused_name
from tiling.core.dtypes import DType
from tiling.structs.layout import Struct

SHARED_LINES = 30  # of equal steps, from which on two kernels are one class
_BUFFER_COUNT = re.compile(r"(?<=InitBuffer\()(\w+), (\d+),")
_MEMBERS = re.compile(r"(.*>|\w+) (\w+(?:, \w+)*);")


class Slot(NamedTuple):
    """The kernel for one key, where the entry's tensors have these dtypes."""

    key: int
    dtypes: tuple[DType, ...]
    kernel: KernelClass
    about: str
    stem: str = ""  # sets its class apart from the others
    title: str = ""  # the same for its struct, and for its methods in a shared class


class Class(NamedTuple):
    """`kernel` has the steps and members. Each of `ways` has an Init and a Process, named with its key."""

    name: str
    about: str
    struct: str
    kernel: KernelClass
    ways: Mapping[str, KernelClass]
    parameter: str = ""  # of a template


class Use(NamedTuple):
    type: str
    way: str = ""


def classes_for(slots: Sequence[Slot], structs: Mapping[Struct, str]) -> tuple[list[Class], dict[str, Use]]:
    """The classes, and for each kernel's digest how to run it."""
    classes: list[Class] = []
    uses: dict[str, Use] = {}
    left = list({slot.kernel.digest: slot for slot in reversed(slots)}.values())
    while left:
        slot = left.pop()
        struct, taken = structs[slot.kernel.struct], [each.name for each in classes]
        alone = Class(
            unused_name(f"Kernel{slot.stem}", taken), slot.about, struct, slot.kernel, {"": slot.kernel}
        )
        options = (
            (other, found)
            for join in (_by_buffering, _by_steps)
            for other in reversed(left)
            for found in join(alone, slot, other, structs[other.kernel.struct])
        )
        if best := next(options, None):
            other, (shared, *arguments) = best
            name = unused_name(shared.name, taken)
            left.remove(other)
            classes.append(shared._replace(name=name))
            for each, argument in zip((slot, other), arguments, strict=True):
                uses[each.kernel.digest] = Use(f"{name}<{argument}>", each.title * (len(shared.ways) > 1))
        else:
            classes.append(alone)
            uses[slot.kernel.digest] = Use(alone.name)
    return classes, uses


def _by_buffering(alone: Class, one: Slot, other: Slot, _: str) -> Iterator[tuple[Class, str, str]]:
    """If the two differ only in how many buffers their queues have."""
    if (
        len(one.kernel.init) != len(other.kernel.init)
        or replace(other.kernel, init=one.kernel.init) != one.kernel
    ):
        return
    pairs = list(zip(one.kernel.init, other.kernel.init, strict=True))
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    if all(_BUFFER_COUNT.sub(r"\1", a) == _BUFFER_COUNT.sub(r"\1", b) for a, b in differing):
        counts = {(_BUFFER_COUNT.findall(a)[0][1], _BUFFER_COUNT.findall(b)[0][1]) for a, b in differing}
        init = [a if a == b else _BUFFER_COUNT.sub(r"\1, BUFFER_NUM,", a) for a, b in pairs]
        if len(counts) == 1:
            ways = {"": replace(one.kernel, init=init)}
            yield alone._replace(ways=ways, parameter="uint8_t BUFFER_NUM"), *counts.pop()


def _by_steps(alone: Class, one: Slot, other: Slot, struct: str) -> Iterator[tuple[Class, str, str]]:
    """If the two have many steps alike, as a reduction that streams has with one across cores."""
    first, second = one.kernel, other.kernel
    names = {(each.parameters, *each.body): each.name for each in first.methods}
    alike = [each for each in second.methods if (each.parameters, *each.body) in names]
    if sum(len(each.body) for each in alike) < SHARED_LINES or len({one.title, other.title, ""}) < 3:
        return
    # A step that calls another could have the same text and yet do something else.
    steps = [*first.methods, *second.methods]
    is_nested = words(line for each in steps for line in each.body) & {each.name for each in steps}
    members = _joined_members([*first.members, *second.members])
    if is_nested or not members or first.copies_tiling != second.copies_tiling:
        return
    methods, swaps = list(first.methods), {}
    for each in second.methods:
        if each in alike:
            swaps[each.name] = names[(each.parameters, *each.body)]
        else:
            swaps[each.name] = unused_name(each.name.rstrip("0123456789"), [own.name for own in methods])
            methods.append(Method(swaps[each.name], each.parameters, each.body))
    second = replace(second, process=[substituted(line, swaps) for line in second.process])
    helpers, shared = first.helpers + second.helpers, first.shared + second.shared
    kernel = replace(first, methods=methods, members=members, helpers=helpers, shared=shared)
    about = f"{one.about}, or {other.about.rpartition(': ')[2]}"
    ways = {one.title: first, other.title: second}
    yield (
        Class(f"{alone.name}Or{other.title}", about, "TilingData", kernel, ways, "typename TilingData"),
        alone.struct,
        struct,
    )


def _joined_members(declarations: Sequence[str]) -> list[str] | None:
    """Each member once. None if a name has two types."""
    types: dict[str, str] = {}
    for match in map(_MEMBERS.fullmatch, declarations):
        if not match or any(types.setdefault(name, match[1]) != match[1] for name in match[2].split(", ")):
            return None
    return [
        f"{ctype} {', '.join(name for name in types if types[name] == ctype)};"
        for ctype in dict.fromkeys(types.values())
    ]
