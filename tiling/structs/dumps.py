"""A struct's bytes as people paste them: hex, or the int64 words of the vendor's unit tests."""

import re
import struct

from tiling.core.errors import TilingError, show

_HEX = re.compile(r"0[xX][0-9a-fA-F]|(?:0[xX])?(?:[0-9a-fA-F]{2})+")
# A printed word has no leading zero, which tells most hex apart.
_WORD = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,19})")


def to_words(data: bytes) -> str:
    """Signed decimal words with a space after each. A last part of a word is filled with zeros."""
    return "".join(f"{word} " for (word,) in struct.iter_unpack("<q", data + bytes(-len(data) % 8)))


def to_bytes(data: object, name: str, size: int) -> bytes:
    """The bytes of the struct `name`, which has `size` of them and may come padded to whole words."""
    padded = size + -size % 8
    readings = _readings(data)
    fitting = [raw for raw in readings.values() if len(raw) in (size, padded)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise TilingError(
            "fields",
            f"{show(data)} fits {name} both as hex and as int64 words; put 0x before hex, or + before words",
        )
    wanted = f"{size:,} B" if size == padded else f"{size:,} B ({padded:,} B padded)"
    found = " or ".join(f"{len(raw):,} B{form}" for form, raw in readings.items())
    reason = f"{name} takes {wanted}, but the data is {found}"
    if size != padded and len(readings.get(" as int64 words", b"")) == padded - 8 > 0:
        reason += f"; the vendor's tests print whole words only, so add one for the last {size % 8} B"
    raise TilingError("fields", reason)


def _readings(data: object) -> dict[str, bytes]:
    """Every way to read the data, under the words that name that way in a message."""
    if isinstance(data, bytes | bytearray | memoryview):
        return {"": bytes(data)}
    if not isinstance(data, str):
        raise TilingError("fields", f"expected bytes, hex or int64 words, not {show(data)}")
    # Words are often copied with the quotes of one or several C++ string literals.
    items = re.findall(r"[^\s,;\"'\[\]{}\ufeff]+", re.sub(r'"\s*"', "", data))
    if not items:
        return {"": b""}
    readings = {}
    if all(map(_HEX.fullmatch, items)):
        if len(items) > 1 and all(item[1] in "xX" for item in items) and max(map(len, items)) > 4:
            raise TilingError(
                "fields",
                f"{show(data)} could be bytes in memory order or little-endian numbers; "
                "give single bytes, or drop each 0x if it is in memory order",
            )
        readings[" as hex"] = bytes.fromhex("".join(x.lower().removeprefix("0x").zfill(2) for x in items))
    if all(map(_is_word, items)):
        readings[" as int64 words"] = b"".join(struct.pack("<Q", int(item) % 2**64) for item in items)
    if not readings:
        odd = next((item for item in items if not _HEX.fullmatch(item) and not _is_word(item)), data)
        raise TilingError("fields", f"{show(odd)} is neither pairs of hex digits nor decimal int64 words")
    return readings


def _is_word(item: str) -> bool:
    return bool(_WORD.fullmatch(item)) and -(2**63) <= int(item) < 2**64
