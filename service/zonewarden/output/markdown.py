"""Findings for a pull request's comment or a job's summary."""

from collections.abc import Iterator

from zonewarden.core.finding import Finding
from zonewarden.output.result import ScanResult, closing_count
from zonewarden.output.tables import Row, markdown_table

COLUMNS = ("Severity", "Rule", "Location", "Finding", "Fix")


def render(result: ScanResult) -> Iterator[str]:
    yield f"## zonewarden\n\n{closing_count(result)}\n"
    if result.findings:
        worst_first = sorted(result.findings, key=lambda finding: (finding.waived, -finding.severity.rank))
        yield "\n"
        yield from markdown_table(COLUMNS, map(finding_row, worst_first))
    if gaps := result.coverage.gaps:
        yield "\n### Not checked\n\n"
        yield from markdown_table(("Location", "Reason"), ((f"{gap.path}:{gap.line}", gap.reason) for gap in gaps))


def finding_row(finding: Finding) -> Row:
    severity = f"{finding.severity} (waived)" if finding.waived else finding.severity
    message = f"{finding.message} (cluster {finding.cluster})" if finding.cluster else finding.message
    return severity, finding.rule, f"{finding.primary.path}:{finding.primary.line}", message, finding.fix
