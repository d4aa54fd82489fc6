"""Turns faults into findings. They all share one repair, so their advice never conflicts."""

from tiling.core.findings import Finding, plural
from tiling.core.frozen import FrozenDict
from tiling.flat.convention import Convention
from tiling.flat.derived import spelled_out
from tiling.flat.faults import Fault
from tiling.flat.one_field import OneField
from tiling.flat.redesign import redesign
from tiling.flat.repair import Changes, repair, rounding_unit
from tiling.flat.replay import faults as all_faults
from tiling.flat.replay import is_inevitable
from tiling.structs.user_fields import KINDS, Tiling
from tiling.structs.vocabularies import COURSE, EQUAL_SHARES

EXTENT = ("gap", "overlap", "past_end")


def advise(faults: list[Fault], tiling: Tiling, kernel: Convention, single: OneField | None) -> list[Finding]:
    cure = single.change if single and single.is_clean else {}
    rounded = [_rounded_up(fault, tiling, kernel) for fault in faults]
    # What looks like rounding up is a slip if another field puts it right.
    if single and (cure or "big_cores" in single.change):
        rounded = [habit if habit and habit.role in single.change else None for habit in rounded]
    repairable = [
        not habit and (fault.severity == "error" or fault.code in EXTENT or bool(cure))
        for fault, habit in zip(faults, rounded, strict=True)
    ]
    fix = cure
    if any(repairable) and not cure:
        fix = _least_change(single, tiling, kernel)
    named = FrozenDict({tiling.names[role]: value for role, value in fix.items()})

    findings = []
    for fault, habit, repaired in zip(faults, rounded, repairable, strict=True):
        code, text, role, core, loop, size, elements, index, severity, expected = habit or fault
        if repaired and code in EXTENT:
            role, cause = _cause(fault, faults, tiling, kernel, fix)
            text += f"\n{cause}"
        shown = named if repaired and fix and not is_inevitable(fault) else None
        if shown:
            text += "\nset " + ", ".join(f"{name} to {value:,}" for name, value in shown.items())
            if len(fix) == 1:
                (role,) = fix
            expected = fix.get(role or "")
        elif habit and role and cure == {role: expected}:
            shown = named
        field = None if role is None else tiling.names[role]
        findings.append(
            Finding(code, severity, text, field, expected, core, loop, size, elements, index, shown)
        )
    return findings


def _least_change(single: OneField | None, tiling: Tiling, kernel: Convention) -> Changes:
    """One field that leaves a warning, unless a change to several leaves less."""
    several = (redesign if tiling.short else repair)(tiling, kernel)
    if single and several:
        left = [len(all_faults(tiling.changed(changes), kernel)) for changes in (single.change, several)]
        return several if left[1] < left[0] else single.change
    return single.change if single else several


def _cause(
    fault: Fault, faults: list[Fault], tiling: Tiling, kernel: Convention, fix: Changes
) -> tuple[str, str]:
    """The field to blame for where the passes land, and why."""
    if not tiling.short:
        role = next(iter(fix)) if len(fix) == 1 else _culprit(fault, faults, tiling, fix)
        return role, f"{tiling.says(role)}, {_consequence(tiling, kernel, role, fix)}"
    split, values = spelled_out(tiling, kernel), tiling.values
    is_course = tiling.short == COURSE.name
    role = next(iter(fix), "total" if is_course else "share")
    kind = "big" if (fault.core or 0) < split.cores("big") else "small"
    cause = f"{tiling.says(role)}, {_consequence(split, kernel, f'{kind}_elements', {})}"
    is_dropped = fault.code == "gap" and any(other.code == "misaligned" for other in faults)
    if is_dropped and split.moved(kind) == split.values[f"{kind}_elements"]:
        cause = f"{tiling.says(role)}, and {kernel.unit_rule}"
    if is_course and not fix and values["loops"] > 0:
        step = values["block_dim"] * values["loops"] * tiling.buffering * kernel.unit
        cause += (
            f"\nthis launch and {tiling.names['loops']} serve only multiples of {plural(step, 'element')}"
        )
        cause += (
            "\npad the tensor, or add a shorter last pass; `ascend-tiling plan custom` gives such a tiling"
        )
    elif tiling.short == EQUAL_SHARES.name and split.moved(kind) - values["tile"] == values["share"]:
        cause += f"\nif your kernel counts the last pass in {tiling.names['loops']}, check with one less"
    return role, cause


def _rounded_up(fault: Fault, tiling: Tiling, kernel: Convention) -> Fault | None:
    """Rounding the tensor up is a habit of its own, apart from whatever else is wrong with the fields."""
    if fault.code != "past_end" or not (excess := fault.elements):
        return None
    if tiling.short:
        text = f"{fault.text}\nthe tensor was rounded up to whole blocks; allocate it with that much padding"
        return fault._replace(text=text) if excess < kernel.unit else None
    if excess >= rounding_unit(tiling, kernel):
        return None
    kinds = list(filter(tiling.cores, KINDS))
    if any(tiling.moved(kind) != tiling.values[f"{kind}_elements"] for kind in kinds):
        return None
    kind = "big" if (fault.core or 0) < tiling.cores("big") else "small"
    role = f"{kind}_tail" if tiling.values[f"{kind}_tail"] > 0 else tiling.tile_role(kind)
    left = tiling.values[role] - excess
    if left < 0:
        return None
    advice = "allocate the tensors with that much padding"
    if kernel.platform.has_datacopypad:
        how = "" if kernel.padded else " and move it with DataCopyPad"
        advice = f"cut that pass to {left:,}{how}, or {advice}"
    text = f"{tiling.says(role)}, but the last core's last pass has only {plural(left, 'element')} left"
    return fault._replace(text=f"{fault.text}\n{text}\n{advice}", role=role, expected=left)


def _culprit(fault: Fault, faults: list[Fault], tiling: Tiling, fix: Changes) -> str:
    """The field to blame for where the passes land."""
    causes = ("bad_count", "misaligned") if fault.code == "gap" else ("bad_count",)
    for other in faults:
        if other.code in causes and other.role in fix:
            return other.role
    kind = "big" if (fault.core or 0) < tiling.cores("big") else "small"
    role = next((role for role in fix if not role.endswith("tile")), f"{kind}_elements")
    if role.endswith(("_loops", "_tail")):
        # When the passes of both kinds are wrong, blame those of the core in the finding.
        return next((own for own in (f"{kind}_loops", f"{kind}_tail") if own in fix), role)
    return role


def _consequence(tiling: Tiling, kernel: Convention, role: str, fix: Changes) -> str:
    values = tiling.values
    shares = {kind: values[f"{kind}_elements"] for kind in KINDS if tiling.cores(kind)}
    if kernel.strides(tiling) == (0, 0) and values["block_dim"] > 1:
        return f"so all {values['block_dim']:,} cores start at element 0"
    if role == "big_cores" and fix.get(role) == tiling.cores("small"):
        return "but it counts the cores with the larger share, not those with the smaller"
    kind = role.partition("_")[0]
    if role == "tile":
        kind = next((kind for kind, share in shares.items() if share != tiling.moved(kind)), role)
    if kind in shares and role != "big_cores" and 0 <= shares[kind] != tiling.moved(kind):
        moved = plural(tiling.moved(kind), "element")
        return f"so {tiling.a_core(kind)} moves {moved} where its share is {shares[kind]:,}"
    if role.endswith(("tile", "_tail")) and values[role] % kernel.unit:
        return f"and {kernel.unit_rule}"
    total = sum(tiling.cores(kind) * share for kind, share in shares.items())
    counts = " + ".join(f"{tiling.cores(kind):,} x {share:,}" for kind, share in shares.items())
    return f"and the shares add up to {counts} = {total:,} for a tensor of {kernel.elements:,}"
