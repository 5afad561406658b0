"""Fills a database from real repositories, in this process."""

from zonewarden.jobs import syncing
from zonewarden.jobs.tracking import Wish, track


def sync(database, settings, source, **how):
    """Tracks and syncs one path or URL, as `zonewarden sync` does. Returns why it failed, or None."""
    (repo,) = track(database, [Wish(str(source), **how)])
    return syncing.sync(database, settings, [repo.id]).get(repo.name)
