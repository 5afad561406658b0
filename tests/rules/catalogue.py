"""Every case, by the rule that it tests."""

from tests.rules.cases import availability, classes, hardware, reservations, syntax, volumes, zones

CASES = {
    rule: cases
    for topic in (availability, classes, hardware, reservations, syntax, volumes, zones)
    for rule, cases in topic.CASES.items()
}
EVERY_CASE = [case for cases in CASES.values() for case in cases]
