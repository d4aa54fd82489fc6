"""Collects a run's findings, folding the repeats of one fault into the first."""

import os
from dataclasses import replace

from tiling.core.findings import Finding, Severity


class Faults:
    def __init__(self) -> None:
        self._seen: dict[tuple[str, str, str], Finding] = {}
        self._totals: dict[tuple[str, str, str], tuple[int, int]] = {}

    def add(
        self,
        code: str,
        instruction: str,
        subject: str,
        text: str,
        core: int | None = None,
        loop: int | None = None,
        size: int | None = None,
        elements: int = 0,
        severity: Severity = "error",
    ) -> None:
        """One fault is one code from one instruction about one `subject`, such as a buffer."""
        key = code, instruction, subject
        if key not in self._seen:
            self._seen[key] = Finding(
                code, severity, text, core=core, loop=loop, bytes=size, instruction=instruction
            )
        count, total = self._totals.get(key, (0, 0))
        self._totals[key] = count + 1, total + elements

    def findings(self) -> list[Finding]:
        folded = []
        for key, first in self._seen.items():
            count, elements = self._totals[key]
            where = place(first.instruction, first.core, first.loop)
            again = f", and {count - 1:,} more times" if count > 1 else ""
            message = f"{first.message}\n{where}{again}"
            folded.append(replace(first, message=message, count=count, elements=elements or None))
        return folded


def place(instruction: str | None, core: int | None, loop: int | None, file: str = "", line: int = 0) -> str:
    return (
        f"at {instruction}"
        + (f" ({os.path.basename(file)}:{line})" if line else "")
        + (f" on core {core:,}" if core is not None else "")
        + (f", loop {loop:,}" if loop is not None else "")
    )
