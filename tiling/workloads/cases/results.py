"""What `plan_cases` returns."""

import csv
import io
import json
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from platform_profiles import Platform
from tiling.core.findings import Finding, all_ok
from tiling.core.frozen import thaw
from tiling.plans import Plan

if TYPE_CHECKING:
    from tiling.simulator import Simulation

FORMAT_VERSION = 1
CSV_COLUMNS = (
    *("line", "name", "op", "status", "planned_op", "inputs", "outputs", "attrs", "platform", "block_dim"),
    *("recorded_block_dim", "tiling_key", "unit", "tile", "loops", "ub_bytes", "simulated", "remarks"),
    *("measured_us", "estimated_us"),
)


@dataclass(frozen=True)
class Case:
    """One row of the file, with either a `plan` or the reason that it is `skipped`."""

    line: int
    name: str
    op: str  # as the file spells it
    plan: Plan | None = None
    skipped: str | None = None
    recorded_block_dim: int | None = None
    notes: tuple[str, ...] = ()  # what was assumed, and where the plan departs from the file
    simulation: "Simulation | None" = None  # without its arrays
    not_simulated: str | None = None
    measured_us: float | None = None  # a profile's duration
    estimated_us: float | None = None  # of our plan for a profile's row

    @property
    def findings(self) -> list[Finding]:
        """The plan's, then the simulation's."""
        return [finding for source in (self.plan, self.simulation) if source for finding in source.findings]

    @property
    def ok(self) -> bool:
        return all_ok(self.findings)

    @property
    def status(self) -> str:
        return "skipped" if self.plan is None else "planned" if self.ok else "error"

    @property
    def simulated(self) -> str:
        if self.simulation is None:
            return "no" if self.not_simulated else ""
        return "passed" if self.simulation.ok else "failed"

    @property
    def remarks(self) -> list[str]:
        """Everything there is to say about the row, a line each."""
        findings = [str(finding).partition("\n")[0] for finding in self.findings]
        unsimulated = self.not_simulated and f"not simulated: {self.not_simulated}"
        return list(filter(None, (self.skipped, *findings, *self.notes, unsimulated)))

    def to_dict(self) -> dict[str, Any]:
        results = {"plan": self.plan, "simulation": self.simulation}
        shown = {name: result and result.to_dict() for name, result in results.items()}
        return (
            {each.name: getattr(self, each.name) for each in fields(self)}
            | shown
            | {"notes": list(self.notes), "ok": self.ok}
        )


@dataclass(frozen=True)
class CasePlans:
    """Every row of a file, in order. A skipped row does not make `ok` false; an error finding does."""

    kind: str
    platform: Platform
    rows: list[Case]
    ignored_columns: list[str]

    @property
    def ok(self) -> bool:
        return all(row.ok for row in self.rows)

    @property
    def totals(self) -> dict[str, int]:
        planned = sum(row.plan is not None for row in self.rows)
        return {
            "rows": len(self.rows),
            "planned": planned,
            "skipped": len(self.rows) - planned,
            "simulated": sum(row.simulation is not None for row in self.rows),
            "errors": sum(not row.ok for row in self.rows),
        }

    @property
    def times(self) -> dict[str, float]:
        """The sums over the rows of a profile that have both a measured time and a plan."""
        pairs = [
            (r.measured_us, r.estimated_us) for r in self.rows if r.measured_us is not None and r.estimated_us
        ]
        measured, estimated = (sum((pair[i] for pair in pairs), 0.0) for i in (0, 1))
        return {"rows": len(pairs), "measured_us": measured, "estimated_us": estimated}

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "platform": self.platform.summary(),
            "totals": self.totals,
            "times": self.times,
            "ignored_columns": list(self.ignored_columns),
            "rows": [row.to_dict() for row in self.rows],
            "ok": self.ok,
        }

    def to_csv(self) -> str:
        """One record for each row, in which the file's text stays text in a spreadsheet."""
        out = io.StringIO()
        # Quotes keep a cell whole where a spreadsheet also splits at semicolons or tabs.
        writer = csv.DictWriter(out, CSV_COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
        out.write(",".join(CSV_COLUMNS) + "\r\n")
        for row in self.rows:
            writer.writerow({column: _inert(value) for column, value in _record(row).items()})
        return out.getvalue()


def _record(row: Case) -> dict[str, Any]:
    record = {name: getattr(row, name) for name in ("line", "name", "op", "status", "recorded_block_dim")}
    record |= {
        "measured_us": row.measured_us,
        "estimated_us": row.estimated_us and round(row.estimated_us, 2),
    }
    record |= {"simulated": row.simulated, "remarks": " | ".join(row.remarks)}
    if plan := row.plan:
        split = plan.partition
        record |= {
            "planned_op": plan.op,
            "inputs": " ".join(map(str, plan.inputs)),
            "outputs": " ".join(map(str, plan.outputs)),
            "attrs": json.dumps(thaw(plan.attrs)),
            "platform": plan.platform.name,
            "block_dim": plan.block_dim,
            "tiling_key": plan.tiling_key,
            "unit": split.get("unit", "element"),
            "tile": split["tile"],
            "loops": split["big" if split["big_cores"] else "small"]["loops"],
            "ub_bytes": sum(buffer["count"] * buffer["bytes"] for buffer in plan.ub),
        }
    return record


def _inert(value: Any) -> Any:
    """An apostrophe keeps text from being read as a formula or a number. Controls are escaped."""
    if not isinstance(value, str):
        return value
    text = value if value.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)
    return text if not text or text[0].isalpha() or text[0] in "{_" else f"'{text}"
