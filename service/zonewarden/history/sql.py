"""What SQLite and Postgres spell differently."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, extract, func, literal_column


def epoch_seconds(connection: Connection, time: ColumnElement[Any]) -> ColumnElement[int]:
    if connection.dialect.name == "sqlite":
        return cast(func.strftime("%s", time), BigInteger)
    return cast(func.floor(extract("epoch", time)), BigInteger)


def true_of(connection: Connection, share: float, condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Tells SQLite roughly which share of the rows meet the condition. Without statistics it picks any index."""
    if connection.dialect.name == "sqlite":
        return func.likelihood(condition, literal_column(str(share))).as_comparison(1, 2)
    return condition
