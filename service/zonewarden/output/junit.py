"""JUnit XML: a finding is a failed test; a waived or informative one, or a coverage gap, is a skipped one."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from zonewarden.core.finding import Severity
from zonewarden.core.text import printable
from zonewarden.output.excerpt import position
from zonewarden.output.result import ScanResult, closing_count
from zonewarden.output.text import finding_text


def render(result: ScanResult) -> Iterator[str]:
    suites = Element("testsuites", name="zonewarden")
    suite = SubElement(suites, "testsuite", name="zonewarden")
    for finding in result.findings:
        # Readers merge tests of one name, and several findings can share a line.
        name = f"{finding.resource or 'file'} at {position(finding.primary)} ({finding.fingerprint[:8]})"
        case = _case(suite, finding.rule, name, finding.primary.path, finding.primary.line)
        message = printable(finding.message)
        if finding.waived or finding.severity is Severity.INFO:
            outcome = SubElement(case, "skipped", message=f"{'waived' if finding.waived else 'info'}: {message}")
        else:
            outcome = SubElement(case, "failure", message=message, type=finding.severity.value)
        outcome.text = finding_text(finding)
    for gap in result.coverage.gaps:
        case = _case(suite, "not-checked", f"{gap.path}:{gap.line}", gap.path, gap.line)
        SubElement(case, "skipped", message=printable(gap.reason))
    if len(suite) == 0:
        # Jenkins fails a report with no test in it.
        SubElement(suite, "testcase", classname="zonewarden", name="no findings")
    paths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    totals = {name: str(len(suite.findall(path))) for name, path in paths.items()}
    suites.attrib |= totals
    suite.attrib |= totals
    SubElement(suite, "system-out").text = closing_count(result)
    indent(suites)
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _case(suite: Element, rule: str, name: str, path: str, line: int) -> Element:
    names = {"classname": rule, "name": name, "file": path, "line": str(line)}
    return SubElement(suite, "testcase", {key: printable(value) for key, value in names.items()})
