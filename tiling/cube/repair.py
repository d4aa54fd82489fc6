"""The faults of a `TCubeTiling` as findings that say what to change. Each change is tried first."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.findings import Finding
from tiling.core.frozen import FrozenDict
from tiling.core.integers import ceil_div, round_up
from tiling.cube.product import Cut, Product, grid
from tiling.cube.rules import (
    CHOICES,
    LOADS,
    Fault,
    base_unit,
    cut_faults,
    dictated,
    input_faults,
    is_usable,
    is_well_formed,
)

MOST_VALUES = 64  # that are tried for one field
LONGEST_BASE = 1024  # that is suggested

Change = dict[str, int]  # the field that a finding names comes first


def findings(
    product: Product, fields: Mapping[str, int], platform: Platform, mdl: bool, sound: Cut
) -> list[Finding]:
    """`sound` is a good cut, whose values are aimed at where the tiling has no usable one."""
    repair, wanted = _Repair(product, Cut.of(fields), platform, mdl, sound), dictated(product)
    of_inputs, of_cut = list(input_faults(product, fields)), repair.faults({})
    right = {fault.rule: wanted.get(fault.rule, 0) for fault in of_inputs}
    changes = [repair.mending(fault) for fault in of_cut]
    together = {name: value for change in changes[::-1] for name, value in change.items()}
    fix = FrozenDict(right | together) if of_cut + of_inputs and not repair.faults(together) else None
    found = [finding(fault, {fault.rule: right[fault.rule]}, fix) for fault in of_inputs]
    found += [finding(fault, change, fix) for fault, change in zip(of_cut, changes, strict=True)]
    return sorted(found, key=lambda each: each.severity)


def finding(fault: Fault, change: Change, fix: FrozenDict | None = None) -> Finding:
    name, expected = next(iter(change.items()), (fault.suspects[0], None))
    settings = " and ".join(f"{field} to {value:,}" for field, value in change.items())
    text = fault.text + (f"\nset {settings}" if change else "")
    named = Finding(fault.code, fault.severity, text, name, expected, fix=fix if change else None)
    return replace(named, bytes=fault.bytes, elements=fault.elements, index=fault.first)


class _Repair(NamedTuple):
    product: Product
    cut: Cut
    platform: Platform
    mdl: bool
    sound: Cut

    def faults(self, change: Change) -> list[Fault]:
        return cut_faults(self.product, self.cut._replace(**change), self.platform, self.mdl)

    def mending(self, fault: Fault) -> Change:
        """Of the changes that remove this fault, the first that leaves the fewest others; or none."""
        best: Change = {}
        fewest = None
        for change in self._changes(fault):
            left = self.faults(change)
            if all(each.rule != fault.rule for each in left) and (fewest is None or len(left) < fewest):
                best, fewest = change, len(left)
                if not left:
                    break
        return best

    def _changes(self, fault: Fault) -> Iterator[Change]:
        """Of one field, then of a field with those that follow from it, and last the sound cut's own."""
        fields = self.cut._asdict()
        for name in fault.suspects:
            yield from ({name: value} for value in self._values(name))
        for name in fault.suspects if is_well_formed(self.cut) else ():
            for depth, outer, inner in LOADS:
                other = fields[outer if name == inner else inner]
                for step in self._values(name) if name in (outer, inner) else ():
                    yield from ({name: step, depth: buffers * step * other} for buffers in (2, 1))
        sound = {name: value for name, value in self.sound._asdict().items() if value != fields[name]}
        if fault.rule in ("cores", "coverage"):
            yield {name: sound[name] for name in fault.suspects if name in sound}
        elif len(fault.suspects) > 1:
            first, *others = fault.suspects[0], *Cut._fields[3:]
            yield {name: sound[name] for name in sorted(others, key=first.__ne__) if name in sound}

    def _values(self, name: str) -> list[int]:
        """The nearest to the present value come first."""
        p, fields = self.product, self.cut._asdict()
        aim = fields[name] if is_usable(name, fields[name]) else getattr(self.sound, name)
        counts = range(1, min(self.platform.cube_cores or 1, MOST_VALUES) + 1)
        values = {aim, *CHOICES.get(name, ())}
        if name.startswith("base"):
            unit = base_unit(p.form, name)
            values |= {round_up(aim, unit), *range(unit, min(aim, LONGEST_BASE) + 1, unit)}
        elif name.startswith("single"):
            values |= {ceil_div(p.m if name.endswith("M") else p.n, count) for count in counts}
        elif name == "usedCoreNum" and min(self.cut.singleCoreM, self.cut.singleCoreN) > 0:
            down, across = grid(p, self.cut)
            values |= {down * across * groups for groups in counts if groups <= p.batches}
        for depth, outer, inner in LOADS:
            if name == depth:
                values |= {buffers * fields[outer] * fields[inner] for buffers in (1, 2)}
            elif name in (outer, inner):
                filling = fields[depth] // max(fields[outer if name == inner else inner], 1)
                values |= {filling, filling // 2, fields["stepKa"], fields["stepKb"]}
                values |= set(range(1, min(aim, MOST_VALUES)))
        usable = (value for value in values if is_usable(name, value) and value != fields[name])
        return sorted(usable, key=lambda value: (abs(value - aim), -value))
