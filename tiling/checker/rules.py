"""All findings of a flat tiling. Those about where its passes land are in `extent`."""

from collections.abc import Iterator

from platform_profiles import Platform
from tiling.checker.convention import Convention
from tiling.checker.extent import extent_findings
from tiling.checker.repair import moved, passes_for_share
from tiling.checker.vocabulary import KINDS, Tiling
from tiling.core import limits
from tiling.core.findings import Finding, Severity, plural
from tiling.core.partition import round_up


def judge(tiling: Tiling, kernel: Convention) -> list[Finding]:
    """Errors first, and at most one finding for a code and a field."""
    findings = list(launch_findings(tiling.values["block_dim"], kernel.platform, tiling.names["block_dim"]))
    if tiling.values["big_cores"] < 0:
        findings.append(_blame(tiling, "bad_count", "big_cores", "a count of cores cannot be negative", 0))
    for kind in KINDS:
        if tiling.cores(kind):
            findings += _counts(tiling, kind)
            findings += _buffers(tiling, kernel, kind)
            findings += _alignment(tiling, kernel, kind)
    # A launch outside the range fails before any core runs.
    if 1 <= tiling.values["block_dim"] <= limits.BLOCK_DIM:
        findings += extent_findings(tiling, kernel)
    if kernel.elements > 2**31 and not kernel.wide_offsets:
        text = f"offsets reach {kernel.elements - 1:,}, which needs more than 31 bits"
        advice = "make sure that the struct and the kernel keep lengths and offsets in 64 bits"
        findings.append(Finding("int_overflow", "warning", f"{text}\n{advice}", elements=kernel.elements))
    first: dict[tuple[str, str | None], Finding] = {}
    for finding in findings:
        first.setdefault((finding.code, finding.field), finding)
    return sorted(first.values(), key=lambda finding: finding.severity)


def launch_findings(block_dim: int, platform: Platform, field: str = "block_dim") -> Iterator[Finding]:
    if not 1 <= block_dim <= limits.BLOCK_DIM:
        expected = 1 if block_dim < 1 else platform.cores
        text = f"{field} is {block_dim:,}, and a launch takes 1 to {limits.BLOCK_DIM:,} blocks"
        advice = "launch one block for an empty tensor" if block_dim < 1 else "let each block loop over more"
        yield Finding("block_dim", "error", f"{text}\n{advice}: set {field} to {expected:,}", field, expected)
    elif block_dim > platform.cores:
        text = f"{field} is {block_dim:,} on {plural(platform.cores, 'core')}, so some blocks wait their turn"
        yield Finding("block_dim", "warning", text, field, platform.cores, core=platform.cores)


def _blame(
    tiling: Tiling,
    code: str,
    role: str,
    text: str,
    expected: int | None,
    kind: str = "big",
    loop: int | None = None,
    excess: tuple[int | None, int | None] = (None, None),
    severity: Severity = "error",
) -> Finding:
    name = tiling.names[role]
    advice = "" if expected is None else f"\nset {name} to {expected:,}"
    core = 0 if kind == "big" else tiling.cores("big")
    return Finding(
        code, severity, f"{tiling.says(role)}: {text}{advice}", name, expected, core, loop, *excess
    )


def _last_loop(tiling: Tiling, kind: str) -> int:
    return max(tiling.values[f"{kind}_loops"] - (not tiling.guide), 0)


def _counts(tiling: Tiling, kind: str) -> Iterator[Finding]:
    values, tile = tiling.values, tiling.tile_role(kind)
    elements, loops, tail = f"{kind}_elements", f"{kind}_loops", f"{kind}_tail"
    for role in (elements, loops, tile, tail):
        if values[role] < 0:
            text = "a kernel takes a negative count as a huge unsigned one"
            if role == elements:
                text += "; shares that were rounded up leave nothing for this core, so launch fewer"
            yield _blame(tiling, "bad_count", role, text, None if role == tile else 0, kind)
        elif values[role] >= 2**64:
            yield _blame(tiling, "int_overflow", role, "no C integer holds that", None, kind)
        elif values[role] >= 2**63:
            yield _blame(tiling, "bad_count", role, "that is a negative count, wrapped around", None, kind)
    if values[elements] <= 0:
        return
    work = f"a {kind} core has {plural(values[elements], 'element')} to move"
    right = passes_for_share(tiling, kind)
    if values[tile] == 0 and (not tiling.guide or values[loops] > 0):
        yield _blame(tiling, "bad_count", tile, work, None, kind, 0)
    elif moved(tiling, kind) == 0:
        role = next((role for role in right if values[role] == 0), loops)
        yield _blame(tiling, "bad_count", role, work, right.get(role), kind, 0)
    elif values[tail] == 0 and not tiling.guide:
        text = "the last pass is empty; on an exact fit this kernel expects a whole tile as its tail"
        severity: Severity = "error" if right else "warning"
        last = _last_loop(tiling, kind)
        yield _blame(tiling, "bad_count", tail, text, right.get(tail), kind, last, severity=severity)


def _buffers(tiling: Tiling, kernel: Convention, kind: str) -> Iterator[Finding]:
    values, role, tail = tiling.values, tiling.tile_role(kind), f"{kind}_tail"
    if tiling.guide and values[tail] > values[role]:
        role = tail  # the guide's kernel sizes its buffers by the larger of the two
    tile = max(values[role], 0)

    excess = values[tail] - kernel.capacity(tile)
    if excess > 0 and values[f"{kind}_loops"] > 0:
        text = f"that pass goes into a buffer of {plural(tile, 'element')} ({tiling.names[role]})"
        expected = None
        if tile and values[f"{kind}_elements"] > 0:
            loops, expected = divmod(values[f"{kind}_elements"] - 1, tile)
            text += f"\nthe share takes {plural(loops + 1, 'loop')} ({tiling.names[f'{kind}_loops']})"
            expected += 1
        amount = excess * kernel.itemsize, excess
        yield _blame(tiling, "tile_overflow", tail, text, expected, kind, _last_loop(tiling, kind), amount)

    needed, size = kernel.ub_bytes(tile), kernel.platform.ub_bytes
    if needed > size:
        text = f"the buffers take {needed:,} B, and UB has {size:,} B"
        yield _blame(tiling, "ub_overflow", role, text, kernel.largest_tile(), kind, 0, (needed - size, None))
    elif min(tile, moved(tiling, kind)) * max(kernel.itemsize, kernel.input_itemsize) > limits.COPY_BYTES:
        text = f"one copy moves at most {limits.COPY_BYTES:,} B"
        yield _blame(tiling, "instruction_limit", role, text, None, kind, 0)


def _alignment(tiling: Tiling, kernel: Convention, kind: str) -> Iterator[Finding]:
    values, unit, last = tiling.values, kernel.unit, _last_loop(tiling, kind)
    runs = tiling.guide or values[f"{kind}_loops"] > 0
    for role, passes, loop in ((tiling.tile_role(kind), last, 0), (f"{kind}_tail", int(runs), last)):
        rest = max(values[role], 0) % unit
        if rest and passes:
            text = f"that is {values[role] * kernel.itemsize:,} B, and {kernel.unit_rule}"
            expected = round_up(values[role], unit) if role.endswith("tail") else values[role] - rest or unit
            lost = rest * passes * tiling.cores(kind)
            yield _blame(
                tiling, "misaligned", role, text, expected, kind, loop, (lost * kernel.itemsize, lost)
            )
