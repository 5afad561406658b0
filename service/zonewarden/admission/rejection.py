"""What checking an object gives."""

from typing import NamedTuple

from zonewarden.core.finding import Location


class Rejection(NamedTuple):
    # The dotted path from the object's top, which does not change when lines shift.
    field: str
    location: Location
    # A clause without the object's name.
    message: str
    fix: str
    related: tuple[Location, ...] = ()


class Undecided(NamedTuple):
    """A field whose placeholder hides the verdict."""

    field: str


Verdict = Rejection | Undecided
