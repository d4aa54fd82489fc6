"""A struct's bytes as people paste them: hex, a listing, or the int64 words of the vendor's tests."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from tiling.core.errors import TilingError, show
from tiling.structs.listings import read_listing

_HEX = re.compile(r"0[xX][0-9a-fA-F]|(?:0[xX])?(?:[0-9a-fA-F]{2})+")
# A printed word has no leading zero, which tells most hex apart.
_WORD = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,19})")
_HEX_WORD = re.compile(r"0|0[xX](?:0|[1-9a-fA-F][0-9a-fA-F]{0,15})")  # as %#x and gdb's `p/x` print it
_ITEM = re.compile(r"[^\s,;\"'\[\]{}\ufeff]+")
# A terminal's colour codes, also as a file or a viewer spells their first character out, or drops it.
_COLOUR = re.compile(r"(?:\x1b|\\033|#033|\\x1b|\\u001b|\\e|\^\[|\u241b)\[[0-9;]*[mK]|\[[0-9;]+m|\x1b\(B")
_NUMBER = r"(?<![\w.+-])[+-]?(?:0[xX])?[0-9a-fA-F]+(?![\w:=-]|\.\w)"
_RUN = re.compile(rf"{_NUMBER}(?:[\s,]+{_NUMBER})*")


class _Reading(NamedTuple):
    form: str  # how a message names this way to read the data
    data: bytes
    swapped: bytes | None = None  # if the hex may be printed numbers, and not in memory order


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def to_words(data: bytes) -> str:
    """Signed decimal words with a space after each. A last part of a word is filled with zeros."""
    return "".join(f"{word} " for (word,) in struct.iter_unpack("<q", data + bytes(-len(data) % 8)))


def to_bytes(data: object, name: str, codec: struct.Struct) -> bytes:
    """The bytes of the struct `name`, which `codec` unpacks. They may come padded to whole words."""
    size = codec.size
    padded = size + -size % 8
    readings = _readings(data, codec)
    fitting = {reading.data[:size]: reading for reading in readings if len(reading.data) in (size, padded)}
    if len(fitting) == 1:
        return _in_memory_order(fitting.popitem()[1], codec, data)
    if fitting:
        first, second = [reading.form for reading in fitting.values()][:2]
        if first == second:
            raise TilingError(
                "fields", f"{show(data)} can be read as {name} in two ways; give one dump, in hex"
            )
        raise TilingError(
            "fields",
            f"{show(data)} fits {name} both{first} and{second}; put 0x before hex, or + before words",
        )
    wanted = f"{size:,} B" if size == padded else f"{size:,} B ({padded:,} B padded)"
    lengths = sorted({(len(reading.data), reading.form) for reading in readings})[-3:]
    found = " or ".join(f"{length:,} B{form}" for length, form in lengths)
    reason = f"{name} takes {wanted}, but the data is {found}"
    if size != padded > 8 and (padded - 8, " as int64 words") in lengths:
        reason += f"; the vendor's tests print whole words only, so add one for the last {size % 8} B"
    raise TilingError("fields", reason)


def _in_memory_order(reading: _Reading, codec: struct.Struct, given: object) -> bytes:
    """00002000 may be bytes in order, or a number that %08x printed. The wrong order makes counts huge."""
    if reading.swapped is None or reading.swapped == reading.data:
        return reading.data
    for data, other in ((reading.data, reading.swapped), (reading.swapped, reading.data)):
        if _is_likelier(data, other, codec):
            return data
    raise TilingError(
        "fields",
        f"{show(given)} could be bytes in memory order or little-endian numbers; "
        "give single bytes, or put 0x before each number",
    )


def _is_likelier(data: bytes, other: bytes, codec: struct.Struct) -> bool:
    """Whether more integer fields are far smaller in `data` than are at all larger."""
    pairs = zip(codec.unpack_from(data), codec.unpack_from(other), strict=True)
    extra_bits = [theirs.bit_length() - ours.bit_length() for ours, theirs in pairs if type(ours) is int]
    return sum(bits > 16 for bits in extra_bits) > sum(bits < 0 for bits in extra_bits)


def refuse_joined_numbers(text: str, data: bytes, codec: struct.Struct) -> None:
    """Unbroken hex is in memory order, but `%08x` with no spaces looks the same, and gives huge counts."""
    if data.hex() not in text.lower():
        return
    for width in (4, 8):
        numbers = b"".join(data[at : at + width][::-1] for at in range(0, len(data), width))
        if _is_likelier(numbers, data, codec):
            reason = f"{show(text)} gives huge counts as bytes, and looks like printed numbers of {width} B"
            fix = "put a space and 0x before each number or, if they are bytes, a space after each"
            raise TilingError("fields", f"{reason}; {fix}")


def _readings(data: object, codec: struct.Struct) -> list[_Reading]:
    """Every way to read the data."""
    if isinstance(data, bytes | bytearray | memoryview):
        return [_Reading("", bytes(data))]
    if not isinstance(data, str):
        raise TilingError("fields", f"expected bytes, hex or int64 words, not {show(data)}")
    # Words are often copied with the quotes of one or several C++ string literals.
    text = re.sub(r'"\s*"', "", without_colours(data).lstrip("\ufeff"))
    if listing := read_listing(text):
        if not listing.readings:
            reason = "the dump's lines disagree with its offsets; paste all of it, as integers or hex"
            raise TilingError("fields", reason)
        if listing.either_order:
            return [_Reading("", *listing.readings)]
        return [_Reading("", each) for each in listing.readings]
    if not (items := _ITEM.findall(text)):
        return [_Reading("", b"")]
    readings = list(_of_items(items, codec))
    odd = next((item for item in items if not _HEX.fullmatch(item) and not _is_word(item)), None)
    # Text that starts as data has no label, so what is odd in it is a slip.
    if odd and (":" in text or not re.fullmatch("[-+0-9a-fA-FxX]*[0-9][0-9a-fA-F]*", items[0][:80])):
        readings = [reading for run in _after_labels(text) for reading in _of_items(run, codec)]
    if not readings:
        reason = f"{show(odd or data)} is neither pairs of hex digits nor decimal int64 words"
        raise TilingError("fields", reason)
    return readings


def _after_labels(text: str) -> Iterator[list[str]]:
    """Where the data may be in a log: any one run of numbers, or those that end its lines, together."""
    # A lone short number is a process, a length or a time.
    runs = [run for run in _RUN.finditer(text) if not re.fullmatch(r"[+-]?\w{1,8}", run[0])]
    line_end = re.compile(r"[^\w\n]*(?:\n|$)")
    # So are decimal numbers with more text after them.
    for run in runs:
        items = _ITEM.findall(run[0])
        if line_end.match(text, run.end()) or not all(map(_is_word, items)):
            yield items
    if ends := [run[0] for run in runs if line_end.match(text, run.end())]:
        yield _ITEM.findall(" ".join(ends))


def _of_items(items: list[str], codec: struct.Struct) -> Iterator[_Reading]:
    if all(map(_HEX.fullmatch, items)):
        groups = [bytes.fromhex(item.lower().removeprefix("0x").zfill(2)) for item in items]
        plain, swapped = b"".join(groups), b"".join(group[::-1] for group in groups)
        if len(items) == 1 or any(len(group) not in (1, 2, 4, 8) for group in groups):
            yield _Reading(" as hex", plain)
        elif all(item[1] in "xX" for item in items):
            yield _Reading(" as hex", swapped)
        else:
            yield _Reading(" as hex", plain, swapped)
    # Short hex numbers alone are bytes, even if too few were pasted.
    is_hex = all(map(_HEX_WORD.fullmatch, items)) and any(len(item) > len("0xff") for item in items)
    if (is_hex and len(items) > 1) or all(map(_is_word, items)):
        words = [int(item, 0) for item in items]
        yield _Reading(" as int64 words", b"".join(struct.pack("<Q", word % 2**64) for word in words))
        # One number for each field, as `od -An -tu4` prints a struct of 32-bit integers.
        is_each = len(words) * 4 == codec.size and not codec.format.strip("<iI")
        if is_each and all(-(2**31) <= word < 2**32 for word in words):
            yield _Reading(" as int32 words", b"".join(struct.pack("<I", word % 2**32) for word in words))


def _is_word(item: str) -> bool:
    return bool(_WORD.fullmatch(item)) and -(2**63) <= int(item) < 2**64
