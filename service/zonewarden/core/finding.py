"""A finding, and the places and object that it is about."""

import re
from enum import StrEnum
from typing import Any, NamedTuple, Self

from zonewarden.core.records import checksum

Json = dict[str, Any]


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"

    @property
    def rank(self) -> int:
        """Higher is worse."""
        return _RANKS[self]


_RANKS = {Severity.INFO: 0, Severity.WARNING: 1, Severity.ERROR: 2}


class Trigger(StrEnum):
    """Why an evaluation was made."""

    COMMIT = "commit"
    # The rules, the catalog, a renderer or the central policy changed.
    POLICY = "policy"
    # These are the tip after a force push, and the commits that the push brought in below it.
    REWRITE = "rewrite"
    REWRITE_STEP = "rewrite-step"
    # The oldest evaluated commit of another repository, and another repository that fails or recovers.
    OTHER_BASELINE = "other-baseline"
    OTHER_UNAVAILABLE = "other-unavailable"


class Reason(StrEnum):
    """Why a violation opened or closed."""

    INTRODUCED = "introduced"
    BASELINE = "baseline"
    FIXED = "fixed"
    REMOVED = "removed"
    POLICY_CHANGED = "policy-changed"
    HISTORY_REWRITTEN = "history-rewritten"


class Location(NamedTuple):
    """A span on one line of a file that a person edits. Lines and columns start at 1."""

    path: str
    line: int
    column: int = 1
    length: int = 1
    message: str = ""
    # The line's text from `source_column` on; a long line is cut around the span. Empty inside a Secret.
    source: str = ""
    source_column: int = 1
    # The repository that holds the file, if it is another.
    repo: str | None = None

    def to_json(self) -> Json:
        return self._asdict()

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(**{name: data[name] for name in cls._fields if name in data})


class Resource(NamedTuple):
    api_version: str
    kind: str
    namespace: str | None
    name: str
    path: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def identity(self) -> str:
        """Kubernetes knows the object by this, wherever its file is."""
        return f"{self.group}|{self.kind}|{self.namespace or ''}|{self.name}"

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    def to_json(self) -> Json:
        return self._asdict()


def object_key(cluster: str | None, unit: str, resource: Resource) -> str:
    """Names one object of one deploy unit in one cluster."""
    return f"{cluster or ''}|{unit}|{resource.identity}"


def file_key(path: str) -> str:
    """Stands in for the object key where no object could be read."""
    return f"file|{path}"


def fingerprint(rule: str, key: str, subject: str) -> str:
    """It holds no line and no message, so that it outlasts edits around the fault."""
    return checksum((rule, key, subject)).hex()[:32]


def general_subject(subject: str) -> str:
    """Drops list positions, and the number that tells apart two findings with one subject."""
    return re.sub(r"(?<=\[)\d+(?=\])|#\d+$", "", subject)


class Finding(NamedTuple):
    rule: str
    severity: Severity
    message: str
    fix: str
    primary: Location
    related: tuple[Location, ...]
    resource: Resource | None
    cluster: str | None
    # The Kustomize root, the Helm release or else the file.
    unit: str
    # Tells one rule's findings on one object apart.
    subject: str
    fingerprint: str
    # Every Kustomize root or Helm release that inherits the fault; empty for a plain file.
    roots: tuple[str, ...] = ()
    waived: bool = False
    # The inputs that had no value when it was reported, and on which it therefore does not rest.
    despite: tuple[str, ...] = ()
    # The files that declare its roots' targets, such as an Argo CD Application's.
    declared_in: tuple[str, ...] = ()
    # If it is about a Service, these are the identities of the workloads that were judged together.
    members: tuple[str, ...] = ()
    # Its object comes from another repository, and no value or patch of this one takes part in the fault.
    is_inherited: bool = False

    @property
    def is_about_a_file(self) -> bool:
        """The fault is in a file's text, whichever units use the file."""
        return self.resource is None or self.rule == "duplicate-key"

    @property
    def object_key(self) -> str:
        if self.resource is None or self.is_about_a_file:
            return file_key(self.unit)
        return object_key(self.cluster, self.unit, self.resource)

    @property
    def inputs(self) -> set[str]:
        """The files and units that it is known to rest on."""
        paths = {place.path for place in (self.primary, *self.related) if place.repo is None}
        return paths | {(self.resource or self.primary).path, self.unit, *self.roots, *self.declared_in}

    @property
    def order(self) -> tuple[str, int, int, str, str]:
        return (self.primary.path, self.primary.line, self.primary.column, self.rule, self.fingerprint)

    def to_json(self) -> Json:
        primary = self.primary.to_json()
        primary["label"] = primary.pop("message")
        return {
            "rule": self.rule,
            "severity": self.severity.value,
            "message": self.message,
            "fix": self.fix,
            **primary,
            "resource": self.resource.to_json() if self.resource else None,
            "cluster": self.cluster,
            "unit": self.unit,
            "roots": list(self.roots),
            "subject": self.subject,
            "fingerprint": self.fingerprint,
            "waived": self.waived,
            "related": [place.to_json() for place in self.related],
        }

    def to_stored(self) -> Json:
        """The public JSON, and the fields that only the comparison needs."""
        private = {"despite": self.despite, "declared_in": self.declared_in, "members": self.members}
        stored = self.to_json() | {name: list(values) for name, values in private.items() if values}
        stored |= {"is_inherited": True} if self.is_inherited else {}
        if self.primary.repo is None:
            # The first release's API would serve it in place of the violation's repository.
            del stored["repo"]
        return stored

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            rule=data["rule"],
            severity=Severity(data["severity"]),
            message=data["message"],
            fix=data["fix"],
            primary=Location.from_json(data | {"message": data["label"]}),
            related=tuple(map(Location.from_json, data["related"])),
            resource=Resource(**data["resource"]) if data["resource"] else None,
            cluster=data["cluster"],
            unit=data["unit"],
            subject=data["subject"],
            fingerprint=data["fingerprint"],
            roots=tuple(data["roots"]),
            waived=data["waived"],
            despite=tuple(data.get("despite", ())),
            declared_in=tuple(data.get("declared_in", ())),
            members=tuple(data.get("members", ())),
            is_inherited=data.get("is_inherited", False),
        )


EVERY = "*"
