"""What SQLite and Postgres spell differently."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, UnaryExpression, cast, custom_op, extract, func


def epoch_seconds(connection: Connection, time: ColumnElement[Any]) -> ColumnElement[int]:
    if connection.dialect.name == "sqlite":
        return cast(func.strftime("%s", time), BigInteger)
    return cast(func.floor(extract("epoch", time)), BigInteger)


def unindexed(connection: Connection, column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Keeps SQLite from using an index for it. Without statistics it takes a poor one as soon as a good one."""
    if connection.dialect.name == "sqlite":
        return UnaryExpression(column, operator=custom_op("+"), type_=column.type)
    return column
