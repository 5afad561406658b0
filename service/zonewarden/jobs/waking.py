"""Decides when workers need a message. A message carries nothing, so a lost, late or doubled one does no harm."""

from collections.abc import Callable

from zonewarden.jobs import presence, queue
from zonewarden.store.database import Database

# Sends so many messages.
Wake = Callable[[int], None]


def wake_workers(database: Database, wake: Wake | None) -> None:
    """Called again and again for as long as there is work."""
    presence.bury_the_dead(database)
    if wake:
        with database.read() as connection:
            wanted = min(queue.claimable(connection), presence.live_workers(connection))
        if wanted:
            wake(wanted)
