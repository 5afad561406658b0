"""What the commands that write history share."""

import os

import pytest

from zonewarden.cli.services import started
from zonewarden.store import schema


@pytest.mark.parametrize("child_dies", [False, True])
def test_a_child_migrates_a_new_database_unless_it_fails(tmp_path, monkeypatch, child_dies):
    parent, upgraded_in, upgrade = os.getpid(), [], schema.upgrade

    def noting(connection):
        has_upgraded = upgrade(connection)
        if child_dies and os.getpid() != parent:
            os._exit(1)
        upgraded_in.append(os.getpid())
        return has_upgraded

    monkeypatch.setattr(schema, "upgrade", noting)
    monkeypatch.setattr("zonewarden.cli.services.configure_logging", lambda *_: None)
    monkeypatch.setenv("ZONEWARDEN_DATABASE_URL", "")
    monkeypatch.setenv("ZONEWARDEN_DATA_DIR", str(tmp_path))
    with started() as (database, _), database.read() as connection:
        assert schema.is_current(connection)
    assert upgraded_in == [parent] * child_dies
