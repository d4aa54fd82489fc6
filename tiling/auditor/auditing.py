"""`audit`: chooses cases for an operator folder, runs its host code and kernel on them, and reports."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import platform_profiles
from platform_profiles.chips import PlatformLike
from tiling.auditor import choosing, patterns, report
from tiling.auditor.definition import AttrValue
from tiling.auditor.families import Family
from tiling.auditor.folder import chip_names
from tiling.auditor.host.tilings import HostTiling, Refusal
from tiling.auditor.operator import Operator, load_operator
from tiling.auditor.patterns import Point
from tiling.auditor.refining import Refiner
from tiling.auditor.report import AuditFinding, AuditReport
from tiling.auditor.search import HUGE_ELEMENTS, Fault, Search
from tiling.auditor.trials import Trials, as_warning
from tiling.auditor.values import Reference
from tiling.core.errors import TilingError, known_keywords, show, whole
from tiling.core.findings import Finding
from tiling.core.output import FilePath
from tiling.simulator.cpp.sources import include_folders


@known_keywords
def audit(
    folder: FilePath,
    platform: PlatformLike | None = None,
    inputs: Sequence[Any] | None = None,
    dims: Mapping[str, Any] | None = None,
    attrs: Mapping[str, Any] | None = None,
    reference: str | Callable[..., Any] | None = None,
    seconds: float = 60,
    seed: int = 0,
    include_dirs: Sequence[FilePath] | None = None,
    defines: Mapping[str, Any] | None = None,
    auto_sync: bool | None = None,
    name: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> AuditReport:
    """Look for the smallest inputs on which the folder's own tiling and kernel go wrong.

    In `inputs` a size may be a name, which `dims` can bound, and a dtype may be left out. With numbers alone
    just that case runs. `seconds` leaves out the builds. `progress` is told the count of cases so far.
    The folder's code runs with your rights.
    """
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise TilingError("seconds", f"must be a positive number, not {show(seconds)}")
    seed = whole(seed, "seed", 0)
    operator = load_operator(folder, platform, include_dirs, defines, name)
    values, synced = operator.definition.attr_values(attrs), operator.sync_setting(auto_sync)
    judge = Reference(reference, operator.definition, values)
    trials = Trials(operator, judge, synced, seconds, seed)
    search = Search(trials, operator.platform, seed, progress or (lambda _: None))

    families = _families(operator, inputs, dims, values, trials)
    starts = [(family, point) for family in families if (point := family.usual_point()) is not None]
    is_single = not families[0].pattern.bounds and inputs is not None
    if is_single:
        for family, point in starts:
            search.try_case(family, point)
    elif starts:
        search.run(starts)
    else:
        raise TilingError(
            "inputs", f"{operator.name} refuses every size that was tried: {_refusal(families[0])}"
        )

    done = {key: trial for key, trial in trials.done.items() if key[0] in families and key[2] == "usual"}
    ran = {key: trial for key, trial in done.items() if not trial.obstacle}
    obstacles = [trial.obstacle for trial in done.values() if trial.obstacle]
    if obstacles and not trials.launches and obstacles[0].argument != "seconds":
        raise obstacles[0]
    compared = sum(trial.compared for trial in ran.values())
    if judge.is_given and trials.not_comparable and not compared:
        raise TilingError("reference", f"does not serve this operator: {trials.not_comparable}")

    # A single case cannot show that our operator of the same name is the right one, so the command names it.
    differs = any(fault.finding.code == "mismatch" for fault in search.faults.values())
    reference = reference or (judge.name if differs else None)
    options = _options(operator, platform, values, reference, seed, include_dirs, defines, auto_sync, name)
    answers = [answer for family in families for answer in family.answers.values()]
    missed = [] if is_single else sorted(operator.kernel.keys() - trials.keys)
    unchecked = [
        *_not_compared(judge, compared, trials.not_comparable),
        *(f"{', '.join(each.dtypes)}: {_refusal(each)}" for each in families if each not in dict(starts)),
        *search.unchecked,
        *_guessed_outputs(family.tiling(point) for family, point in starts),
        *(() if is_single else _not_varied(operator, [key[:2] for key in done], inputs is None)),
    ]
    only = starts[0] if is_single and len(starts) == 1 else None
    return AuditReport(
        operator.name,
        os.fspath(folder),
        operator.platform,
        synced,
        list(dict.fromkeys(str(family.pattern) for family in families)),
        list(dict.fromkeys(", ".join(family.dtypes) for family, *_ in ran)),
        len(ran),
        compared,
        judge.name if compared else None,
        len(answers),
        sum(isinstance(answer, Refusal) for answer in answers),
        {"reached": sorted(trials.keys), "not_reached": missed},
        list(dict.fromkeys(unchecked)),
        [
            _finding(operator, os.fspath(folder), fault, options)
            for fault in _distinct(search.faults.values(), trials)
        ],
        only[0].tiling(only[1]) if only else None,
        trials.last_run if only else None,
    )


def _families(
    operator: Operator, inputs: object, dims: object, attrs: dict[str, AttrValue], trials: Trials
) -> list[Family]:
    """Every pattern in every choice of dtypes. Each pattern comes once before any comes again."""
    if inputs is None:
        found = choosing.PatternSearch(operator.host, attrs).patterns(Refiner(operator, trials))
    else:
        found = [patterns.given_pattern(inputs, operator.definition)]
    families = [
        (order, Family(operator.host, pattern, dtypes, attrs))
        for pattern in patterns.bounded(found, dims)
        for order, dtypes in enumerate(choosing.dtype_choices(operator.definition, pattern))
    ]
    return [family for _, family in sorted(families, key=lambda each: each[0])]


def _refusal(family: Family) -> str:
    return next(answer.reason for answer in family.answers.values() if isinstance(answer, Refusal))


def _not_compared(reference: Reference, compared: int, reason: str | None) -> list[str]:
    if reference.name is None:
        return [
            "the values, since no operator of ours has this name and these attributes; give a `reference`"
        ]
    if reason:
        return [f"{'some' if compared else 'the'} values, since {reference.name} does not serve: {reason}"]
    return [] if compared else ["the values, since no case ran without another error"]


def _guessed_outputs(tilings: Iterable[HostTiling | None]) -> Iterable[str]:
    if any(tiling and not tiling.shapes_inferred for tiling in tilings):
        yield "the outputs' shapes, since the folder does not infer them all, so the input's was taken"


def _not_varied(operator: Operator, cases: Sequence[tuple[Family, Point]], guessed: bool) -> Iterable[str]:
    definition = operator.definition
    if definition.chips and not {*definition.chips} & {*chip_names(operator.platform)}:
        yield f"the chips that it is defined for: {', '.join(definition.chips)}"
    if definition.unserved:
        yield f"signatures with {', '.join(definition.unserved)}, which cannot be run"
    if all(family.pattern.elements(point) < min(HUGE_ELEMENTS) for family, point in cases):
        yield "sizes past 2^31 elements"
    if guessed:
        yield "other ranks, and other patterns of shapes; give those as `inputs`"
    if definition.attrs:
        yield f"other values of {', '.join(operator.attrs)}; give those as `attrs`"


def _distinct(faults: Iterable[Fault], trials: Trials) -> list[Fault]:
    """Errors first. One mistake shows at every line that it reaches, so those lines are told together."""
    told: list[Fault] = []
    places = set()
    for fault in sorted(map(_doubted, faults), key=lambda fault: (fault.finding.severity, fault.size)):
        finding = fault.finding
        if _place(finding) in places:
            continue
        places.add(_place(finding))
        together = {*map(_place, trials.done[fault.family, fault.point, "usual"].findings.values())}
        first = next(
            (each for each in told if each.finding.code == finding.code and _place(each.finding) in together),
            None,
        )
        if first is None:
            told.append(fault)
        elif finding.file:
            again = f"{first.finding.message}\nalso at {os.path.basename(finding.file)}:{finding.line}"
            first.finding = replace(first.finding, message=again)
    return told


def _doubted(fault: Fault) -> Fault:
    doubt, finding = fault.family.pattern.doubt, fault.finding
    return replace(fault, finding=as_warning(finding, doubt.about(finding.code) if doubt else None))


def _place(finding: Finding) -> tuple[str, str | None, int | None]:
    return finding.code, finding.file, finding.line


def _finding(operator: Operator, folder: str, fault: Fault, options: list[str]) -> AuditFinding:
    call, tiling = fault.family.call(fault.point), fault.family.tiling(fault.point)
    inputs = report.inputs_of(operator.definition, call)
    file = fault.finding.file or (str(operator.kernel.source) if tiling else operator.host.file)
    shown = tiling.to_dict() if tiling else {}
    return AuditFinding(
        **vars(replace(fault.finding, file=os.path.realpath(file))),
        inputs=inputs,
        attrs=call.attrs,
        case=report.case_text(operator.definition, call),
        tiling={name: shown[name] for name in ("block_dim", "tiling_key", "fields", "outputs")}
        if shown
        else None,
        command=report.command_for(folder, inputs, options),
    )


def _options(
    operator: Operator,
    platform: PlatformLike | None,
    attrs: dict[str, AttrValue],
    reference: object,
    seed: int,
    include_dirs: object,
    defines: Mapping[str, Any] | None,
    auto_sync: bool | None,
    name: str | None,
) -> list[str]:
    """The command's options for the arguments that are not at their defaults."""
    chip, pairs = operator.platform, []
    if platform is not None:
        listed = chip.name in platform_profiles.names()
        base = platform_profiles.get(chip.name if listed else chip.family.lower())
        pairs += [("platform", base.name)]
        pairs += [("chip-cores", str(chip.cores))] * (chip.cores != base.cores)
        pairs += [("ub-bytes", str(chip.ub_bytes))] * (chip.ub_bytes != base.ub_bytes)
    pairs += [
        ("attr", f"{key}={json.dumps(value)}") for key, value in attrs.items() if value != operator.attrs[key]
    ]
    pairs += [("reference", reference)] if isinstance(reference, str) else []
    pairs += [("seed", str(seed))] * bool(seed) + [("name", operator.name)] * bool(name)
    pairs += [("include-dir", str(path)) for path in include_folders(include_dirs)]
    pairs += [
        ("define", key if value is None else f"{key}={int(value) if isinstance(value, bool) else value}")
        for key, value in (defines or {}).items()
    ]
    flags = [] if auto_sync is None else ["--auto-sync" if auto_sync else "--no-auto-sync"]
    return [word for option, value in pairs for word in (f"--{option}", value)] + flags
