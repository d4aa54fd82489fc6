"""Reads the settings in an operator's CMake files, without running them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tiling.core.errors import TilingError

_TOKEN = re.compile(r'#\[(=*)\[.*?\]\1\]|#[^\n]*|"(?:\\.|[^"\\])*"|[()]|[^\s()#"]+', re.DOTALL)
_KEYWORD = re.compile("(?!FALSE|TRUE)[A-Z_]{3,}")
# The commands that say how a kernel is built, and the position of the word that names its operator.
_KERNEL_COMMANDS = {
    "add_kernel_sources": None,
    "npu_op_kernel_sources": None,
    "npu_op_kernel_options": 1,
    "add_ops_compile_options": 0,
}


def text_of(path: Path) -> str:
    """For finding names in: they are ASCII, whatever the encoding of the comments."""
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise TilingError("folder", f"cannot read {path}: {error.strerror}") from None
    if "\0" in text[:8]:
        raise TilingError("folder", f"the encoding of {path} is not UTF-8; save it as UTF-8")
    return text


class Command(NamedTuple):
    name: str
    words: list[str]
    is_conditional: bool  # it stands in an if()

    def values(self, keyword: str) -> list[str]:
        """The words between this keyword and the next."""
        words = self.words[self.words.index(keyword) + 1 :] if keyword in self.words else []
        return words[: next((i for i, word in enumerate(words) if _KEYWORD.fullmatch(word)), None)]

    def builds_kernel(self, operator: str, chips: Iterable[str]) -> bool:
        """Whether it is about that operator's kernel on one of those chips."""
        if self.name not in _KERNEL_COMMANDS:
            return False
        named = self.values("OP_TYPE")
        if (at := _KERNEL_COMMANDS[self.name]) is not None and "OP_NAME" not in self.words:
            named = [word for word in self.words[at : at + 1] if word != "ALL" and "${" not in word]
        units = {word.lower() for word in self.values("COMPUTE_UNITS") + self.values("COMPUTE_UNIT")}
        is_for_chip = not units or any(unit in chips or "${" in unit for unit in units)
        return is_for_chip and (not named or operator in named)


def read_commands(files: Iterable[Path]) -> list[Command]:
    return [command for path in files if path.is_file() for command in _commands(text_of(path))]


def macros(commands: Sequence[Command]) -> dict[str, str]:
    """Those of -D options that hold for every build."""
    words = (word for command in commands if not command.is_conditional for word in command.words)
    found = (re.fullmatch(r"-D([A-Za-z_]\w*)(?:=([^$]*))?", word) for word in words)
    return {match[1]: "1" if match[2] is None else match[2] for match in found if match}


def _commands(text: str) -> Iterator[Command]:
    name, words, parentheses, conditions = "", list[str](), 0, 0
    for token in (match[0] for match in _TOKEN.finditer(text) if not match[0].startswith("#")):
        if token == "(":
            parentheses += 1
        elif not parentheses:
            name, words = token.lower(), []
        elif token != ")":
            words += token.strip('"').replace(";", " ").split()
        elif not (parentheses := parentheses - 1):
            conditions += (name == "if") - (name == "endif")
            yield Command(name, words, conditions > 0)
