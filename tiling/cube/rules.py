"""What is wrong with a `TCubeTiling`, with a value that would do for the field at fault.

The rules are those of the vendor's page on the struct (asc-devkit 0da921b91), but for three in which its own
library departs from the page: a block may fill L0 exactly, a core's piece may be larger than the result, and
`baseK` of float32 may be any multiple of 8.
"""

from collections.abc import Callable, Iterator, Mapping

from platform_profiles import Platform
from tiling.core.findings import Finding, Severity, plural
from tiling.core.integers import ceil_div, round_up
from tiling.cube.product import FRACTAL_ROWS, Buffers, Cut, Memories, Product, buffers, grid

INT32_MAX = 2**31 - 1
LONGEST_ROW = 65535  # elements, on Atlas A2 and A3
RESERVED_L1 = {2201: 256}
MEMORY_NAMES = {"l1": "L1", "l0a": "L0A", "l0b": "L0B", "l0c": "L0C", "bias_table": "the bias table"}
_CHOICES = {"iterateOrder": (0, 1), "dbL0A": (2, 1), "dbL0B": (2, 1), "dbL0C": (1, 2)}


def is_well_formed(cut: Cut) -> bool:
    """Whether sizes and times can be worked out from it."""
    return all(
        value in _CHOICES[name] if name in _CHOICES else 0 < value <= INT32_MAX
        for name, value in cut._asdict().items()
    )


class Rules:
    def __init__(self, product: Product, fields: Mapping[str, int], platform: Platform) -> None:
        self.product, self.fields, self.platform = product, fields, platform
        self.cut, self.memories, self.form = Cut.of(fields), Memories.of(platform), product.form

    def findings(self, mdl: bool, sound: Cut, coverage: bool = True) -> list[Finding]:
        """`sound` has a value to suggest for each field that has no usable one."""
        found = [*self._values(sound), *self._sizes()]
        if is_well_formed(self.cut):
            found += [*self._cores(coverage), *self._alignment(), *self._depths(), *self._budgets()]
            found += self._mdl() if mdl else []
        return sorted(found, key=lambda finding: finding.severity)

    def _finding(
        self, code: str, name: str, text: str, expected: int | None, severity: Severity = "error", **more: int
    ) -> Finding:
        advice = "" if expected is None else f"\nset {name} to {expected:,}"
        return Finding(code, severity, text + advice, name, expected, **more)  # type: ignore[arg-type]

    def _values(self, sound: Cut) -> Iterator[Finding]:
        for name, value in self.fields.items():
            start, expected = f"{name} is {value:,}", getattr(sound, name, None)
            if not -INT32_MAX - 1 <= value <= INT32_MAX:
                yield self._finding(
                    "int_overflow", name, f"{start}, which does not fit its int32_t", expected
                )
            elif name in _CHOICES and value not in (choices := _CHOICES[name]):
                text = f"{start}, and must be {min(choices)} or {max(choices)}"
                yield self._finding("instruction_limit", name, text, self._fitting(name, choices))
            elif name in Cut._fields and name not in _CHOICES and value <= 0:
                code = "block_dim" if name == "usedCoreNum" else "bad_count"
                yield self._finding(code, name, f"{start}, and must be at least 1", self._usable(name, sound))
            elif name.startswith("share") and value < 0:
                yield self._finding("bad_count", name, f"{start}, and must not be negative", 0)

    def _fitting(self, name: str, choices: tuple[int, ...]) -> int:
        fitting = (value for value in choices if self._is_sound(self.cut._replace(**{name: value})))
        return next(fitting, min(choices))

    def _usable(self, name: str, sound: Cut) -> int:
        """The value that the other fields imply, if there is one that makes the tiling sound."""
        cut, p = self.cut, self.product
        most = max(cut.depthA1, cut.depthB1, 1)
        tried = [getattr(sound, name), 2 * cut.stepM * cut.stepKa, 2 * cut.stepN * cut.stepKb]
        tried += [cut.stepM * cut.stepKa, cut.stepN * cut.stepKb, 1, FRACTAL_ROWS, 2 * FRACTAL_ROWS]
        tried += [
            depth // max(step, 1) for depth, step in ((cut.depthA1, cut.stepM), (cut.depthB1, cut.stepN))
        ]
        tried += [
            depth // max(step, 1) for depth, step in ((cut.depthA1, cut.stepKa), (cut.depthB1, cut.stepKb))
        ]
        for parts in range(1, min(self.platform.cube_cores or 1, 64) + 1):
            tried += [parts, ceil_div(p.m, parts), ceil_div(p.n, parts), most // parts]
        return int(next((n for n in tried if self._is_sound(cut._replace(**{name: n}))), tried[0]))

    def _is_sound(self, cut: Cut) -> bool:
        if not is_well_formed(cut):
            return False
        other = Rules(self.product, {**self.fields, **cut._asdict()}, self.platform)
        parts = other._cores(True), other._alignment(), other._depths(), other._budgets()
        return not any(finding.severity == "error" for part in parts for finding in part)

    def _sizes(self) -> Iterator[Finding]:
        p, form, fields = self.product, self.form, self.fields
        for name, size in (("M", p.m), ("N", p.n), ("Ka", p.k), ("Kb", p.k), ("singleCoreK", p.k)):
            if (value := fields[name]) != size:
                code = "bad_count" if value <= 0 else "gap" if value < size else "past_end"
                text = (
                    f"{name} is {value:,}, but the inputs have {name[-1] if name in 'MN' else 'K'} = {size:,}"
                )
                text += ", and the cores do not split K" * (name == "singleCoreK")
                yield self._finding(code, name, text, size)
        if (given := fields["isBias"]) != (wanted := int(form.bias is not None)):
            meaning = {0: "so the bias is never added", 1: "but the inputs have no bias"}
            code = "mismatch" if given in meaning else "instruction_limit"
            text = f"isBias is {given:,}, {meaning.get(given, 'and must be 0 or 1')}"
            yield self._finding(code, "isBias", text, wanted)

    def long_rows(self) -> Iterator[Finding]:
        """For a kernel of unknown configuration."""
        p, form = self.product, self.form
        last_axes = ("M", p.m) if form.trans_a else ("Ka", p.k), ("Kb", p.k) if form.trans_b else ("N", p.n)
        for name, size in last_axes:
            if size > LONGEST_ROW and self.platform.arch == 2201:
                text = f"{name} is {size:,}, and a load takes rows of at most {LONGEST_ROW:,} elements"
                text += "\nthe kernel's MatmulConfig must have intrinsicsCheck on"
                yield self._finding("instruction_limit", name, text, None, "warning")

    def _cores(self, coverage: bool) -> Iterator[Finding]:
        p, cut, cores = self.product, self.cut, self.platform.cube_cores or 1
        (down, across), used = grid(p, cut), cut.usedCoreNum
        pieces = down * across
        cutting = f"pieces of {cut.singleCoreM:,} x {cut.singleCoreN:,} make a grid of {down:,} x {across:,}"
        if used > cores:
            text = f"usedCoreNum is {used:,}, and {self.platform.name} has {plural(cores, 'cube core')}"
            if pieces > cores:
                text += f"\n{cutting}, so singleCoreM or singleCoreN must grow too"
            fitting = min(cores // pieces, p.batches) * pieces
            yield self._finding("block_dim", "usedCoreNum", text, fitting or cores)
        elif used > pieces and (p.batches == 1 or used % pieces):
            text = (
                f"usedCoreNum is {used:,}, but {cutting}, so {plural(used % pieces or used - pieces, 'core')}"
            )
            text += " would start beyond the result"
            yield self._finding("block_dim", "usedCoreNum", text, min(used // pieces, p.batches) * pieces)
        if used < pieces and coverage:
            yield self._gap(down, across, cutting)

    def _gap(self, down: int, across: int, cutting: str) -> Finding:
        p, cut = self.product, self.cut
        whole, part = divmod(cut.usedCoreNum, down)
        column, row = whole * cut.singleCoreN, part * cut.singleCoreM
        missing = (p.m * (p.n - column) - row * min(cut.singleCoreN, p.n - column)) * p.batches
        text = f"{missing:,} of {plural(p.m * p.n * p.batches, 'element')} of the result are never computed"
        text += f"\n{cutting}, for {plural(cut.usedCoreNum, 'core')} that take one piece each"
        first = row * p.n + column if whole + 1 == across else column + cut.singleCoreN * (part > 0)
        # A piece that is a little too short leaves a thin last row or column of the grid.
        options = [
            (ceil_div(size, parts) / getattr(cut, name), name, ceil_div(size, parts))
            for name, size, others in (("singleCoreM", p.m, across), ("singleCoreN", p.n, down))
            if (parts := cut.usedCoreNum // others)
            if ceil_div(size, ceil_div(size, parts)) * others == cut.usedCoreNum
        ]
        if down * across <= (self.platform.cube_cores or 1):
            name, value = "usedCoreNum", down * across
        elif options:
            _, name, value = min(options)
        else:
            text += "\nenlarge singleCoreM and singleCoreN until the grid has usedCoreNum pieces"
            return self._finding("gap", "singleCoreM", text, None, elements=missing, index=first)
        return self._finding("gap", name, text, value, elements=missing, index=first)

    def _unit(self, name: str) -> int:
        form = self.form
        if name != "baseK":
            return FRACTAL_ROWS
        return form.c0 if form.trans_b and not form.trans_a else min(form.c0, FRACTAL_ROWS)

    def _alignment(self) -> Iterator[Finding]:
        for name in ("baseM", "baseN", "baseK"):
            if (value := getattr(self.cut, name)) % (unit := self._unit(name)):
                larger = round_up(value, unit)
                fits = not self._overflowing(self.cut._replace(**{name: larger}))
                text = f"{name} is {value:,}, and must be a multiple of {unit}: a block is whole fractals"
                yield self._finding("misaligned", name, text, larger if fits else max(larger - unit, unit))

    def _depths(self) -> Iterator[Finding]:
        for name, outer, inner in (("depthA1", "stepM", "stepKa"), ("depthB1", "stepN", "stepKb")):
            depth, load = self.fields[name], self.fields[outer] * self.fields[inner]
            if depth not in (load, 2 * load):
                text = f"{name} is {depth:,}, and must be {outer} x {inner}, which is {load:,}, or twice that"
                fitting = [
                    n
                    for n in (2 * load, load)
                    if "l1" not in self._overflowing(self.cut._replace(**{name: n}))
                ]
                if fitting:
                    yield self._finding("bad_count", name, text, fitting[0])
                else:  # the step is what is too large
                    step, rest = divmod(depth, self.fields[outer])
                    yield self._finding("bad_count", inner, text, None if rest else step // (2 - step % 2))

    def _taken(self, cut: Cut) -> dict[str, list[Buffers]]:
        taken = buffers(self.form, cut)
        return {memory: [each for each in taken if each.memory == memory] for memory in Memories._fields}

    def _overflowing(self, cut: Cut) -> list[str]:
        """The memories that are too small, even with the part that the platform query keeps back."""
        sizes = self.memories._replace(l1=self.memories.l1 + RESERVED_L1.get(self.platform.arch, 0))
        return [name for name, held in self._taken(cut).items() if _bytes(held) > getattr(sizes, name)]

    def _budgets(self) -> Iterator[Finding]:
        overflowing = self._overflowing(self.cut)
        for memory, held in self._taken(self.cut).items():
            if (size := _bytes(held)) > (capacity := getattr(self.memories, memory)):
                parts = " + ".join(f"{each.count:,} x {each.bytes:,} B of {each.name}" for each in held)
                text = (
                    f"the blocks take {size:,} B of {MEMORY_NAMES[memory]}, which has {capacity:,}\n{parts}"
                )
                code = "l1_overflow" if memory == "l1" else "l0_overflow"
                if memory in overflowing:
                    name, value, also = self._smaller(memory)
                    yield self._finding(code, name, text + also, value, bytes=size - capacity)
                else:
                    text += "\nthe rest is for the vector cores' messages, so this needs ASCENDC_CUBE_ONLY"
                    yield self._finding(code, "depthA1", text, None, "warning", bytes=size - capacity)

    def _smaller(self, memory: str) -> tuple[str, int | None, str]:
        """A field, its largest value with which this memory holds its blocks, and what else must change.

        A change that mends every memory comes first, and then the one that gives up the least.
        """
        cut, options = self.cut, []

        def largest(name: str, unit: int, changed: Callable[[int], Cut]) -> None:
            low, high = 0, getattr(cut, name) // unit
            while low < high:
                middle = (low + high + 1) // 2
                fits = memory not in self._overflowing(changed(middle * unit))
                low, high = (middle, high) if fits else (low, middle - 1)
            if low:
                options.append((name, low * unit, changed(low * unit)))

        for name, load in (("depthA1", cut.stepM * cut.stepKa), ("depthB1", cut.stepN * cut.stepKb)):
            largest(name, load, lambda n, name=name: cut._replace(**{name: n}))  # type: ignore[misc]
        for name in ("dbL0C", "baseK", "baseN", "baseM", "dbL0A", "dbL0B"):
            unit = self._unit(name) if name.startswith("base") else 1
            largest(name, unit, lambda n, name=name: cut._replace(**{name: n}))  # type: ignore[misc]
        if not options:
            names = {"l1": "depthA1", "l0a": "baseM", "l0b": "baseN", "l0c": "baseM", "bias_table": "baseN"}
            return names[memory], None, "\nno one field can mend this: start from smaller blocks and depths"
        preferred = ("depth", "dbL0C")
        name, value, _ = min(
            options,
            key=lambda each: (
                len(self._overflowing(each[2])),
                not each[0].startswith(preferred),
                each[0] in ("dbL0A", "dbL0B"),
            ),
        )
        return name, value, ""

    def _mdl(self) -> Iterator[Finding]:
        cut, deep = self.cut, ceil_div(self.product.k, self.cut.baseK)
        for name, inner, depth in (("stepM", "stepKa", "depthA1"), ("stepN", "stepKb", "depthB1")):
            if self.fields[name] > 1 and self.fields[inner] < deep:
                text = (
                    f"{name} is {self.fields[name]:,}, but the MDL template needs 1 unless L1 holds all of K"
                )
                text += f"\n{inner} is {self.fields[inner]:,} of {plural(deep, 'block')}"
                text += f"; {depth} must follow {name}"
                yield self._finding("instruction_limit", name, text, 1)
        (short, _), (long, name) = sorted([(cut.stepKa, "stepKa"), (cut.stepKb, "stepKb")])
        follows = f"\n{'depthA1' if name == 'stepKa' else 'depthB1'} must follow {name}"
        if ceil_div(deep, short) % ceil_div(deep, long):
            loads = ceil_div(deep, cut.stepKa), ceil_div(deep, cut.stepKb)
            text = f"A goes along K in {loads[0]:,} loads and B in {loads[1]:,}"
            text += ", and the MDL template needs one count to be a multiple of the other"
            yield self._finding("instruction_limit", name, text + follows, short)
        elif long % short and long < deep:
            text = (
                f"stepKa is {cut.stepKa:,} and stepKb {cut.stepKb:,}, so a load of one operand ends within a"
            )
            text += " load of the other, which the K loop of the MDL template does not expect"
            yield self._finding("instruction_limit", name, text + follows, short, "warning")


def _bytes(held: list[Buffers]) -> int:
    return sum(each.count * each.bytes for each in held)
