"""Builds an operator folder's own host code and kernel, and looks for the shapes that break them."""

from tiling.auditor.auditing import audit
from tiling.auditor.host.tilings import HostTiling
from tiling.auditor.operator import Operator, load_operator
from tiling.auditor.report import AuditFinding, AuditReport

__all__ = ["AuditFinding", "AuditReport", "HostTiling", "Operator", "audit", "load_operator"]
