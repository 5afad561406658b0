"""Violations sorted into classes by how long they stayed open.

An ordinary index cannot find the intervals that hold an instant. Within one class, though, a violation that
was open at some time began at most the class's longest lifetime before it, and that is a range of an index.
The classes are stored, so their bounds must never change.
"""

from datetime import datetime, timedelta

OPEN = 0
# The longest lifetime in each class of closed violations, from 90 minutes to three years; the last has no bound.
LONGEST: dict[int, timedelta | None] = {1 + step: timedelta(hours=4**step * 1.5) for step in range(8)} | {9: None}
CLASSES = (OPEN, *LONGEST)


def lifetime_class(opened: datetime, closed: datetime) -> int:
    return next(number for number, longest in LONGEST.items() if longest is None or closed - opened <= longest)
