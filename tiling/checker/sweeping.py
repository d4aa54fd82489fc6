"""`sweep`: the smallest tensor that breaks a tiling function, for each kind of fault."""

import os
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import platform_profiles
from platform_profiles import DEFAULT, Platform
from tiling.checker.checking import Checker
from tiling.checker.search import Kind, Search
from tiling.checker.sizes import LARGEST, boundary_sizes, tile_sizes
from tiling.core import limits
from tiling.core.dtypes import DType, dtype_of
from tiling.core.errors import TilingError, known_keywords, show, whole
from tiling.core.findings import Finding, all_ok, plural
from tiling.core.tables import Row, read_table
from tiling.flat.derived import spelled_out
from tiling.flat.replay import faults
from tiling.structs.layout import Struct
from tiling.structs.reading import number
from tiling.structs.user_fields import KINDS

TilingFunction = Callable[[int, DType, Platform], Any]
Budget = float | Mapping[Any, float] | Callable[[DType], float] | None
Progress = Callable[[int, int], None]

SIZE_COLUMNS = ("elements", "size", "totalLength", "n")
_ROW_COLUMNS = ("dtype", "platform", "cores", "ub_bytes", "ub_bytes_per_element", "ub_fixed_bytes")
_RAISED = ("raised", "error")


@dataclass(frozen=True)
class SweepReport:
    """One finding for each code and severity on each dtype and chip, at the smallest `size` found."""

    findings: list[Finding]
    tried: int  # how many tilings were judged
    dtypes: list[str]
    platforms: list[str]
    unchecked: list[str]

    @property
    def ok(self) -> bool:
        return all_ok(self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "dtypes": list(self.dtypes),
            "platforms": list(self.platforms),
            "tried": self.tried,
            "unchecked": list(self.unchecked),
            "findings": [finding.to_dict() for finding in self.findings],
            "ok": self.ok,
        }


@known_keywords
def sweep(
    fn: TilingFunction | str | os.PathLike[str],
    dtype: Any = None,
    platform: Any = DEFAULT,
    *,
    block_dim: int | None = None,
    ub_bytes_per_element: Budget = None,
    ub_fixed_bytes: Budget = 0,
    copy: str | None = "DataCopy",
    op: str | None = None,
    struct: str | Struct | None = None,
    struct_name: str | None = None,
    names: Mapping[str, str] | None = None,
    buffering: int | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    encoding: str = "utf-8",
    progress: Progress | None = None,
) -> SweepReport:
    """Check a tiling function at the sizes where tilings break, and shrink each kind of fault.

    `fn(elements, dtype, platform)` returns what `check` takes as fields, with `block_dim` among them. In its
    place, the path of a CSV file has each row checked. `dtype` and `platform` may be lists. A UB budget may
    be a mapping by dtype or a function of it. `progress(done, total)` is called as the work goes on.
    """
    if progress is not None and not callable(progress):
        raise TilingError("progress", f"must be a function of (done, total), not {show(progress)}")
    chips = platforms_of(platform)

    @cache
    def checker(dtype: DType, chip: Platform, per_element: Budget, fixed: Budget) -> Checker:
        return Checker(
            dtype,
            chip,
            block_dim=block_dim,
            ub_bytes_per_element=_for(ub_bytes_per_element if per_element is None else per_element, dtype),
            ub_fixed_bytes=_for(ub_fixed_bytes if fixed is None else fixed, dtype, "ub_fixed_bytes"),
            copy=copy,
            op=op,
            struct=struct,
            struct_name=struct_name,
            names=names,
            buffering=buffering,
        )

    tally = _Tally(progress or (lambda done, total: None))
    if isinstance(fn, str | os.PathLike):
        if min_size is not None or max_size is not None:
            raise TilingError("min_size" if max_size is None else "max_size", "every row of a file is judged")
        _sweep_file(fn, encoding, [] if dtype is None else dtypes_of(dtype), chips, checker, tally)
    elif callable(fn):
        allowed = size_range(min_size, max_size)
        checkers = [checker(*pair, None, None) for pair in product(dtypes_of(dtype), chips)]
        for done, each in enumerate(checkers):
            tally.progress(done, len(checkers))
            _sweep_function(fn, each, allowed, tally)
        tally.progress(len(checkers), len(checkers))
    else:
        raise TilingError(
            "fn", f"must be a function of (elements, dtype, platform) or a CSV's path, not {show(fn)}"
        )
    return tally.report()


def sweep_sizes(
    dtype: Any,
    platform: Any = DEFAULT,
    *,
    tile: int | Iterable[int] = (),
    min_size: int | None = None,
    max_size: int | None = None,
) -> list[int]:
    """The element counts worth trying, for a host function that prints a CSV. Give its tiles, if known."""
    allowed = size_range(min_size, max_size)
    tiles = [whole(each, "tile", 1) for each in (tile if isinstance(tile, Iterable) else [tile])]
    sizes = {allowed[0], allowed[-1]}
    for each, chip in product(dtypes_of(dtype), platforms_of(platform)):
        sizes.update(
            boundary_sizes(each.itemsize, chip), *(tile_sizes(t, each.itemsize, chip) for t in tiles)
        )
    return sorted(size for size in sizes if size in allowed)


def size_range(min_size: int | None, max_size: int | None) -> range:
    low = 0 if min_size is None else whole(min_size, "min_size", 0, limits.ELEMENTS)
    high = max(LARGEST, low) if max_size is None else whole(max_size, "max_size", low, limits.ELEMENTS)
    return range(low, high + 1)


def _several(value: Any, argument: str) -> list[Any]:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    values = list(value) if isinstance(value, list | tuple) else [value]
    if not values:
        raise TilingError(argument, "the list is empty; give at least one")
    return values


def dtypes_of(value: Any) -> list[DType]:
    if value is None:
        raise TilingError("dtype", 'missing; give one such as "float16", or a list')
    return list(dict.fromkeys(map(dtype_of, _several(value, "dtype"))))


def platforms_of(value: Any) -> list[Platform]:
    chips = _several(DEFAULT if value is None else value, "platform")
    return list(dict.fromkeys(map(platform_profiles.get, chips)))


def _for(budget: Budget, dtype: DType, argument: str = "ub_bytes_per_element") -> Any:
    """The budget of one dtype. The checker validates it."""
    if not isinstance(budget, Mapping):
        return budget(dtype) if callable(budget) else budget
    by_dtype = {dtype_of(name, argument): value for name, value in budget.items()}
    if dtype not in by_dtype:
        raise TilingError(argument, f"has no entry for {dtype}; give one for each dtype that is swept")
    return by_dtype[dtype]


def _label(chip: Platform) -> str:
    """The chip's name, with its figures unless they are the packaged ones."""
    if chip.name in platform_profiles.names() and chip == platform_profiles.get(chip.name):
        return chip.name
    return f"{chip.name} ({plural(chip.cores, 'core')}, {chip.ub_bytes:,} B)"


class _Tally:
    def __init__(self, progress: Progress) -> None:
        self.progress, self.tried = progress, 0
        self.checkers: dict[Checker, None] = {}
        self.findings: list[Finding] = []

    def add(self, checker: Checker, size: int, finding: Finding, source: str = "") -> None:
        chip = _label(checker.platform)
        message = f"{finding.message}\nat {plural(size, f'{checker.dtype} element')} on {chip}{source}"
        self.findings.append(replace(finding, message=message, size=size, dtype=checker.dtype, platform=chip))

    def report(self) -> SweepReport:
        return SweepReport(
            sorted(self.findings, key=lambda finding: (finding.severity, finding.size, finding.code)),
            self.tried,
            list(dict.fromkeys(str(checker.dtype) for checker in self.checkers)),
            [_label(chip) for chip in dict.fromkeys(checker.platform for checker in self.checkers)],
            sorted({code for checker in self.checkers for code in checker.unchecked}),
        )


def _finding(checker: Checker, fields: Any, size: int, kind: Kind) -> Finding:
    return next(f for f in checker.report(fields, (size,)).findings if (f.code, f.severity) == kind)


def _probe(checker: Checker, fields: Any, size: int) -> tuple[set[Kind], set[int]]:
    """The kinds of fault, without the search for a repair, and the tiles."""
    tiling, kernel, findings = checker.read(fields, (size,))
    kinds: set[Kind] = {(fault.code, fault.severity) for fault in faults(tiling, kernel)}
    kinds.update((finding.code, finding.severity) for finding in findings)
    split = spelled_out(tiling, kernel)
    return kinds, {split.values[split.tile_role(kind)] for kind in KINDS}


def _sweep_function(fn: TilingFunction, checker: Checker, allowed: range, tally: _Tally) -> None:
    results: dict[int, Any] = {}
    raised: dict[int, BaseException] = {}

    def probe(size: int) -> tuple[set[Kind], set[int]]:
        try:
            fields = fn(size, checker.dtype, checker.platform)
        except (Exception, SystemExit) as error:
            raised[size] = error
            return {_RAISED}, set()
        # A copy, since a function may fill the same dict on every call.
        results[size] = dict(fields) if isinstance(fields, Mapping) else fields
        try:
            return _probe(checker, fields, size)
        except TilingError as error:
            if error.argument == "dtype":
                raise
            raise TilingError(
                "fn", f"what it returned for {plural(size, 'element')} cannot be read: {error}"
            ) from None

    search = Search(probe, checker.dtype.itemsize, checker.platform, allowed)
    for kind, size in search.run().items():
        tally.add(
            checker,
            size,
            _raised(raised) if kind == _RAISED else _finding(checker, results[size], size, kind),
        )
    tally.tried += len(search.seen)
    tally.checkers[checker] = None


def _raised(raised: Mapping[int, BaseException]) -> Finding:
    """The exception at the smallest size. A refusal of size 0 must not hide a crash elsewhere."""
    first, *others = sorted(raised)
    text = f"the tiling function raised {_described(raised[first])}"
    if others:
        other = next((size for size in others if type(raised[size]) is not type(raised[first])), others[0])
        text += f"\nit raised at {plural(len(others), 'more size')} too"
        text += f"; at {other:,}, {_described(raised[other])}"
    return Finding("raised", "error", text)


def _described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    place = f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {str(error)[:500]}".removesuffix(": ") + place


def _sweep_file(
    path: str | os.PathLike[str],
    encoding: str,
    dtypes: list[DType],
    chips: list[Platform],
    checker_for: Callable[[DType, Platform, Any, Any], Checker],
    tally: _Tally,
) -> None:
    table = read_table(path, "fn", SIZE_COLUMNS, encoding)
    if not table.rows:
        raise TilingError("fn", f"{path} has no rows under its header")
    size_column, columns = (
        table.column(*SIZE_COLUMNS) or "",
        {name: table.column(name) for name in _ROW_COLUMNS},
    )
    if len(dtypes) > 1 or len(chips) > 1:
        argument = "dtype" if len(dtypes) > 1 else "platform"
        raise TilingError(argument, f"a row was made for one; give one, or a column named {argument}")

    def read(row: Row) -> tuple[Checker, int]:
        """A row's own cells outrank the arguments."""
        given = {name: row.cells[column] for name, column in columns.items() if column and row.cells[column]}
        if "dtype" not in given and not dtypes:
            raise TilingError("dtype", "missing; pass it, or give each row's in a column named dtype")
        cores, ub_bytes, fixed = (
            number(given[name], name) if name in given else None
            for name in ("cores", "ub_bytes", "ub_fixed_bytes")
        )
        chip = platform_profiles.get(given.get("platform", chips[0]), cores=cores, ub_bytes=ub_bytes)
        dtype = dtype_of(given.get("dtype") or dtypes[0])
        checker = checker_for(dtype, chip, _fraction(given.get("ub_bytes_per_element")), fixed)
        return checker, whole(number(row.cells[size_column], size_column), size_column, 0, limits.ELEMENTS)

    smallest: dict[tuple[DType, Platform, Kind], tuple[int, Row, Checker]] = {}
    for done, row in enumerate(table.rows):
        if done % 1000 == 0:
            tally.progress(done, len(table.rows))
        try:
            checker, size = read(row)
            kinds, _ = _probe(checker, row.cells, size)
        except TilingError as error:
            reason = error.reason if error.argument == "fields" else error
            raise TilingError("fn", f"{path}, line {row.line}: {reason}") from None
        tally.checkers[checker] = None
        for key in ((checker.dtype, checker.platform, kind) for kind in sorted(kinds)):
            if key not in smallest or size < smallest[key][0]:
                smallest[key] = size, row, checker
    for (_, _, kind), (size, row, checker) in smallest.items():
        tally.add(checker, size, _finding(checker, row.cells, size, kind), f", line {row.line}")
    tally.tried = len(table.rows)
    tally.progress(tally.tried, tally.tried)


def _fraction(text: str | None) -> float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        raise TilingError(
            "ub_bytes_per_element", f"must be a number such as 12 or 6.125, not {show(text)}"
        ) from None
