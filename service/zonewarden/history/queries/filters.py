"""What a query may ask for.

A query's arguments are annotated with a `Parameter`. The command's options, the route's parameters and the reading
of their text are all made from that one definition.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import cache, partial
from typing import Annotated, Any, NamedTuple, Self

from zonewarden.core.errors import ZonewardenError
from zonewarden.core.finding import Json, Severity
from zonewarden.core.text import printable, whole_number
from zonewarden.history.times import parse_ago, parse_time

# As a team or a cluster, this selects what has none.
NONE = "(none)"

_COMMIT = re.compile(r"[0-9a-fA-F]{4,64}")
_LONGEST_NAME = 1000
_TIME_EXAMPLES = "a date (2026-03-31) or a time (2026-03-31T18:00:00Z)"
BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


class FilterError(ZonewardenError):
    """A filter's value cannot be used."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")
        self.name, self.problem = name, problem


class NotFoundError(FilterError):
    """A filter is well formed, but names something that is not stored."""


def quoted(value: str) -> str:
    return f"'{printable(value[:80])}{'…' if len(value) > 80 else ''}'"


def read_name(text: str) -> str | None:
    return text if len(text) <= _LONGEST_NAME and printable(text) == text else None


def _read_owner(text: str) -> str | None:
    return read_name(text if "@" in text else f"@{text}")


class Parameter(NamedTuple):
    help: str
    # `read` returns None for text that is not what `expected` describes.
    read: Callable[[str], Any] = read_name
    expected: str = "a name: it is too long, or holds a character that no name can"
    metavar: str = "NAME"
    schema: Mapping[str, Any] = {"type": "string"}

    def value(self, name: str, text: str) -> Any:
        if (value := self.read(text.strip(" "))) is None:
            raise FilterError(name, f"{quoted(text)} is not {self.expected}")
        return value


def boolean_parameter(help: str) -> Parameter:
    return Parameter(help, lambda text: BOOLEANS.get(text.lower()), "true or false", schema={"type": "boolean"})


def choice_parameter(help: str, *words: str) -> Parameter:
    read = {str(word): word for word in words}.get
    return Parameter(help, read, f"one of {', '.join(words)}", schema={"type": "string", "enum": [*map(str, words)]})


def number_parameter(help: str, least: int, most: int) -> Parameter:
    def read(text: str) -> int | None:
        value = whole_number(text, len(str(most)))
        return value if value is not None and least <= value <= most else None

    schema = {"type": "integer", "minimum": least, "maximum": most}
    return Parameter(help, read, f"a whole number from {least} to {most}", "N", schema)


def day_parameter(help: str) -> Parameter:
    def read(text: str) -> date | None:
        moment = parse_time(text) if len(text) == len("2026-03-31") else None
        return moment and moment.date()

    return Parameter(help, read, "a date such as 2026-03-31", "DATE", {"type": "string", "examples": ["2026-03-31"]})


def _bound(help: str, end_of_day: bool = False) -> Parameter:
    return Parameter(
        f"{help} a date, a time, or an age such as 24h or 7d; inclusive.",
        lambda text: parse_ago(text) or parse_time(text, end_of_day),
        f"an age (24h, 7d), {_TIME_EXAMPLES}",
        "WHEN",
    )


_read_instant = partial(parse_time, end_of_day=True)
_AT_TIME = Parameter("As it stood then. A date means its end, in UTC.", _read_instant, _TIME_EXAMPLES, "TIME")
_AT_COMMIT_OR_TIME = Parameter(
    "Those open then, located as they were: a commit or its prefix, a time, or a date's end.",
    lambda text: text.lower() if _COMMIT.fullmatch(text) else _read_instant(text),
    f"a commit's hash, {_TIME_EXAMPLES}",
    "COMMIT|TIME",
)
_WAIVED = boolean_parameter("Only those that a waiver covers, or only the others.")
_STATE = choice_parameter(
    "Default: open; all beside a filter on closing or on the last change.", "open", "closed", "all"
)

RepoName = Annotated[str, Parameter("A tracked repository's name.")]
AnyRepo = Annotated[str | None, Parameter("Only this repository.")]
AnyTeam = Annotated[str | None, Parameter(f"Only this team's repositories; {NONE} for no team.")]
AnyCodeOwner = Annotated[str | None, Parameter("Only the files that CODEOWNERS gives this owner.", _read_owner)]
AnyCluster = Annotated[str | None, Parameter("Only this cluster.")]
AnyNamespace = Annotated[str | None, Parameter("Only this namespace.")]
AtTime = Annotated[datetime | None, _AT_TIME]
AtCommitOrTime = Annotated[datetime | str | None, _AT_COMMIT_OR_TIME]
ViolationId = Annotated[int, number_parameter("The violation's id.", 1, 2**63 - 1)]
Limit = Annotated[int, number_parameter("The most items on one page.", 1, 1000)]
Cursor = Annotated[str | None, Parameter("The `next` of the page before.", str)]
PAGE_SIZE = 100


class RepoFilter(NamedTuple):
    """Which repositories a query is about and, with an owner, which of their files."""

    repo: AnyRepo = None
    team: AnyTeam = None
    owner: AnyCodeOwner = None

    @property
    def description(self) -> str | None:
        return ", ".join(f"{name} {value}" for name, value in self._asdict().items() if value is not None) or None


EVERYTHING = RepoFilter()


class ViolationFilter(NamedTuple):
    repo: AnyRepo = None
    team: AnyTeam = None
    owner: AnyCodeOwner = None
    state: Annotated[str | None, _STATE] = None
    at: AtCommitOrTime = None
    rule: Annotated[str | None, Parameter("Only this rule.", metavar="ID")] = None
    severity: Annotated[Severity | None, choice_parameter("Only this severity.", *Severity)] = None
    cluster: AnyCluster = None
    namespace: AnyNamespace = None
    waived: Annotated[bool | None, _WAIVED] = None
    waiver: Annotated[
        str | None, Parameter("Only those that this waiver matches, expired or not.", metavar="[REPO:]ORIGIN")
    ] = None
    opened_since: Annotated[datetime | None, _bound("Opened since")] = None
    opened_until: Annotated[datetime | None, _bound("Opened until", end_of_day=True)] = None
    closed_since: Annotated[datetime | None, _bound("Closed since")] = None
    closed_until: Annotated[datetime | None, _bound("Closed until", end_of_day=True)] = None
    changed_since: Annotated[datetime | None, _bound("Opened or closed since")] = None

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        return cls(**read_arguments(cls, given))

    @property
    def scope(self) -> RepoFilter:
        return RepoFilter(self.repo, self.team, self.owner)

    @property
    def is_about_closing(self) -> bool:
        return bool(self.closed_since or self.closed_until or self.changed_since)

    @property
    def includes_open(self) -> bool:
        return self.state != "closed" and not (self.closed_since or self.closed_until)

    @property
    def includes_closed(self) -> bool:
        return self.at is not None or (self.is_about_closing if self.state is None else self.state != "open")


_FILTERS = (RepoFilter, ViolationFilter)


@cache
def parameters_of(query: Callable[..., Any]) -> dict[str, tuple[Parameter, Any]]:
    """Returns each parameter of a query and of its filters, with its default. A required one has `...`."""
    found: dict[str, tuple[Parameter, Any]] = {}
    for name, argument in inspect.signature(query).parameters.items():
        if argument.annotation in _FILTERS:
            found |= parameters_of(argument.annotation)
        elif isinstance(parameter := getattr(argument.annotation, "__metadata__", [None])[0], Parameter):
            found[name] = parameter, ... if argument.default is argument.empty else argument.default
    return found


def read_arguments(query: Callable[..., Any], given: Mapping[str, Any]) -> Json:
    """Reads a query's keyword arguments from text. A command's flag arrives as a boolean, and is kept."""
    arguments = {}
    for name, argument in inspect.signature(query).parameters.items():
        if argument.annotation in _FILTERS:
            arguments[name] = argument.annotation(**read_arguments(argument.annotation, given))
        elif name in parameters_of(query):
            (parameter, default), text = parameters_of(query)[name], given.get(name)
            if text is not None:
                arguments[name] = text if isinstance(text, bool) else parameter.value(name, text)
            elif default is ...:
                raise FilterError(name, "this parameter is required")
    return arguments
