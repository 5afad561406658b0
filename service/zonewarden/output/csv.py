"""Findings for a spreadsheet."""

from collections.abc import Iterator

from zonewarden.core.finding import Finding
from zonewarden.output.result import ScanResult
from zonewarden.output.tables import Row, csv_table

COLUMNS = (
    "rule", "severity", "waived", "path", "line", "column",
    "cluster", "kind", "namespace", "name", "message", "fix", "fingerprint",
)  # fmt: skip


def render(result: ScanResult) -> Iterator[str]:
    return csv_table(COLUMNS, map(finding_row, result.findings))


def finding_row(finding: Finding) -> Row:
    place, resource = finding.primary, finding.resource
    what = (resource.kind, resource.namespace, resource.name) if resource else (None, None, None)
    return (
        *(finding.rule, finding.severity.value, finding.waived, place.path, place.line, place.column),
        *(finding.cluster, *what, finding.message, finding.fix, finding.fingerprint),
    )
