"""Arithmetic on times, which SQLite and Postgres spell differently."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, extract, func


def epoch_seconds(connection: Connection, time: ColumnElement[Any]) -> ColumnElement[int]:
    if connection.dialect.name == "sqlite":
        return cast(func.strftime("%s", time), BigInteger)
    return cast(func.floor(extract("epoch", time)), BigInteger)
