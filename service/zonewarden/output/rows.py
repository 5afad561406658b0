"""Findings as rows: CSV for a spreadsheet, and Markdown for a pull request's comment or a job's summary."""

from collections.abc import Iterator
from itertools import chain

from zonewarden.core.finding import Finding, Json
from zonewarden.output.result import GAP_RULE, ScanResult, closing_count
from zonewarden.output.tables import Row, csv_table, markdown_table
from zonewarden.output.text import file_of

CSV_COLUMNS = (
    "rule", "severity", "waived", "path", "line", "column",
    "cluster", "kind", "namespace", "name", "message", "fix", "fingerprint",
)  # fmt: skip
MARKDOWN_COLUMNS = ("Severity", "Rule", "Location", "Finding", "Fix")


def render_csv(result: ScanResult) -> Iterator[str]:
    gaps = ({"rule": GAP_RULE, "path": g.path, "line": g.line, "message": g.reason} for g in result.coverage.gaps)
    rows = chain((csv_fields(finding.to_json()) for finding in result.findings), gaps)
    columns = (*CSV_COLUMNS, "repo")
    return csv_table(columns, ([fields.get(name) for name in columns] for fields in rows))


def csv_fields(finding: Json) -> Json:
    """Flattens the JSON of a finding or a violation into the names of `CSV_COLUMNS`."""
    return {**(finding["resource"] or {}), **finding}


def render_markdown(result: ScanResult) -> Iterator[str]:
    yield f"## zonewarden\n\n{closing_count(result)}\n"
    if result.findings:
        worst_first = sorted(result.findings, key=lambda finding: (finding.waived, -finding.severity.rank))
        yield "\n"
        yield from markdown_table(MARKDOWN_COLUMNS, map(markdown_row, worst_first))
    if gaps := result.coverage.gaps:
        yield "\n### Not checked\n\n"
        yield from markdown_table(("Location", "Reason"), ((f"{gap.path}:{gap.line}", gap.reason) for gap in gaps))


def markdown_row(finding: Finding) -> Row:
    severity = f"{finding.severity} (waived)" if finding.waived else finding.severity
    message = f"{finding.message} (cluster {finding.cluster})" if finding.cluster else finding.message
    # A fault in another repository also names the line here that brings it about.
    own = [place for place in finding.related if finding.primary.repo and place.repo is None][:1]
    places = ", from ".join(f"{file_of(place)}:{place.line}" for place in (finding.primary, *own))
    return severity, finding.rule, places, message, finding.fix
