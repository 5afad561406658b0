"""Lets an ordinary index find the intervals that hold an instant (a relational interval tree).

Seconds are the nodes of a binary search tree. An interval is filed under the highest node inside it, so every
interval that holds an instant is filed under one of the few nodes on the way from the root to that instant.
"""

from datetime import datetime

# Where intervals with no end yet are filed.
UNENDED = 0
# Enough for every second up to the year 9999.
_LEVELS = 38


def span_of(start: datetime, end: datetime | None) -> int:
    """The node under which the interval is filed. Both its ends count as inside."""
    if end is None:
        return UNENDED
    low, high = _node(start), _node(end)
    level = ((low - 1) ^ high).bit_length() - 1
    return high >> level << level


def spans_at(instant: datetime) -> list[int]:
    """Every node under which an interval that holds `instant` can be filed."""
    node = _node(instant)
    lowest = (node & -node).bit_length() - 1
    return [UNENDED, *((node >> level | 1) << level for level in range(lowest, _LEVELS))]


def _node(instant: datetime) -> int:
    return max(int(instant.timestamp()), 0) + 1
