"""Workflow commands, which GitHub Actions shows as annotations."""

from collections.abc import Iterator

from zonewarden.core.finding import Finding, Severity
from zonewarden.core.text import printable
from zonewarden.output.excerpt import position, span_length
from zonewarden.output.result import ScanResult, closing_count

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "notice"}


def render(result: ScanResult) -> Iterator[str]:
    yield from (_annotation(finding) for finding in result.findings if not finding.waived)
    # Last, because a step shows only its first ten annotations of each level.
    for gap in result.coverage.gaps:
        yield _command("notice", [gap.reason], file=gap.path, line=gap.line, title="not checked")
    yield closing_count(result) + "\n"


def _annotation(finding: Finding) -> str:
    place = finding.primary
    related = (f"{position(other)}: {other.message}" for other in finding.related)
    return _command(
        _LEVELS[finding.severity],
        [finding.message, f"Fix: {finding.fix}", *related],
        file=place.path,
        line=place.line,
        col=place.column,
        endColumn=place.column + span_length(place),
        title=finding.rule,
    )


def _command(level: str, lines: list[str], **properties: object) -> str:
    pairs = (f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items())
    return f"::{level} {','.join(pairs)}::{'%0A'.join(map(_escaped, lines))}\n"


def _escaped(value: object) -> str:
    return printable(str(value)).replace("%", "%25")
