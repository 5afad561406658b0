"""The central policies that are stored."""

import base64
import tempfile
from pathlib import Path

from sqlalchemy import Connection, func, select

from zonewarden.policy.central import CentralPolicy
from zonewarden.store.tables import policies


def policy_in_force(connection: Connection) -> int | None:
    newest: int | None = connection.scalar(select(func.max(policies.c.id)))
    return newest


def stored_policy(connection: Connection, policy_id: int | None) -> CentralPolicy | None:
    """Raises `ConfigError`."""
    if policy_id is None:
        return None
    from zonewarden.engine.configuration import read_central  # It imports every rule, which few queries need.

    stored = connection.execute(select(policies).where(policies.c.id == policy_id)).one()
    with tempfile.TemporaryDirectory(prefix="zonewarden-") as folder:
        for name, data in stored.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(base64.b64decode(data))
        return read_central(Path(folder, stored.name))
