"""GitLab's Code Quality report."""

from collections.abc import Iterator

from zonewarden.core.finding import Finding, Json, Severity
from zonewarden.core.text import printable
from zonewarden.output.json import dump
from zonewarden.output.result import ScanResult

_SEVERITIES = {Severity.ERROR: "major", Severity.WARNING: "minor", Severity.INFO: "info"}


def render(result: ScanResult) -> Iterator[str]:
    yield dump([_entry(finding) for finding in result.findings if not finding.waived])


def _entry(finding: Finding) -> Json:
    return {
        "description": printable(f"{finding.message}. Fix: {finding.fix}"),
        "check_name": finding.rule,
        "fingerprint": finding.fingerprint,
        "severity": _SEVERITIES[finding.severity],
        "location": {"path": finding.primary.path, "lines": {"begin": finding.primary.line}},
    }
