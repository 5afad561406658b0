"""Column types that behave the same on SQLite and Postgres."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy
from sqlalchemy import BigInteger, DateTime, Dialect, Integer, TypeDecorator

from zonewarden.core.finding import Finding
from zonewarden.core.text import printable

Row = sqlalchemy.Row[*tuple[Any, ...]]

# SQLite only counts up a column declared as INTEGER, which there has 64 bits.
Id = BigInteger().with_variant(Integer, "sqlite")

# Postgres cannot index a value above 2,704 bytes; Kubernetes allows no name longer than this.
LONGEST_INDEXED = 253


class UtcTime(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def now() -> datetime:
    return datetime.now(UTC)


def indexable(text: str) -> str:
    """`text` as a filter column holds it."""
    return printable(text)[:LONGEST_INDEXED]


def finding_columns(finding: Finding) -> dict[str, object]:
    """The values of the columns that every table of findings has."""
    namespace = finding.resource and finding.resource.namespace
    return {
        "rule": indexable(finding.rule),
        "severity": finding.severity.value,
        "cluster": indexable(finding.cluster) if finding.cluster else None,
        "namespace": indexable(namespace) if namespace else None,
        "resource": indexable(str(finding.resource).lower()) if finding.resource else None,
        "finding": finding.to_json(),
    }
