"""The central policy travels through the database, so that every worker judges a commit by the same text."""

import base64
from pathlib import Path

from sqlalchemy import insert, select

from zonewarden.engine.configuration import read_central
from zonewarden.store.columns import now
from zonewarden.store.database import Database
from zonewarden.store.tables import policies


class PolicyFile:
    """Adopts the file at the start and whenever it changes, so two pollers with different copies do not take turns."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._seen: tuple[str, dict[str, str]] | None = None

    def adopt(self, database: Database) -> bool:
        """Says whether a new policy is in force. With no file, the stored one stays. Raises `ConfigError`."""
        if self._path is None:
            return False
        central = read_central(self._path)
        files = {name: base64.b64encode(data).decode() for name, data in central.files.items()}
        if (central.name, files) == self._seen:
            return False
        with database.write() as connection:
            newest = select(policies.c.name, policies.c.files).order_by(policies.c.id.desc())
            is_new = connection.execute(newest.limit(1)).one_or_none() != (central.name, files)
            if is_new:
                connection.execute(insert(policies).values(name=central.name, files=files, adopted_at=now()))
        self._seen = central.name, files
        return is_new
