"""Where each workload of the tracked repositories can run."""

from sqlalchemy import Connection, select, tuple_

from zonewarden.core.finding import Json
from zonewarden.history.filters import ViolationFilter
from zonewarden.history.paging import page, read_cursor
from zonewarden.history.view import view_of
from zonewarden.store.columns import indexable
from zonewarden.store.tables import placements, repos


def placements_page(connection: Connection, wanted: ViolationFilter, limit: int, cursor: str | None = None) -> Json:
    """Of the filter, only the repository, team, cluster and namespace apply."""
    key = placements.c.repo_id, placements.c.key
    query = select(*key, placements.c.record, repos.c.name, repos.c.team).join(repos)
    query = query.where(view_of(connection, wanted.scope).covers(placements.c.repo_id))
    for column, value in ((placements.c.cluster, wanted.cluster), (placements.c.namespace, wanted.namespace)):
        if value is not None:
            query = query.where(column == indexable(value))
    if after := read_cursor(cursor, int, str):
        query = query.where(tuple_(*key) > after)
    rows = connection.execute(query.order_by(*key).limit(limit + 1)).all()
    return page((((row.repo_id, row.key), {"repo": row.name, "team": row.team, **row.record}) for row in rows), limit)
