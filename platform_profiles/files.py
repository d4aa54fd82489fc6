"""Reading a user's text file."""

import os
from itertools import islice

from platform_profiles.errors import TilingError, show


def read_text(path: str | os.PathLike[str], argument: str, limit: int, encoding: str = "utf-8") -> str:
    """The file's text without a byte order mark, or an error that names the file and the cause."""
    try:
        with open(path, encoding=encoding) as file:
            # In pieces, since one read would reserve memory for the whole limit.
            text = "".join(islice(iter(lambda: file.read(2**16), ""), limit // 2**16 + 1))
        if "\0" in text[:4]:  # UTF-16 without its mark is valid UTF-8, but no text
            raise UnicodeError
    except OSError as error:
        raise TilingError(argument, f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        reason = f"the encoding of {path} is not {encoding}; save it as UTF-8, or name its encoding"
        raise TilingError(argument, f"{reason} (--encoding gbk, --encoding utf-16)") from None
    except LookupError:
        raise TilingError(
            "encoding", f"unknown encoding {show(encoding)}; try utf-8, gbk or utf-16"
        ) from None
    if len(text) > limit:
        raise TilingError(argument, f"{path} is longer than the limit of {limit:,} characters")
    return text.removeprefix("\ufeff")
