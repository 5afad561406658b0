"""`zonewarden migrate`."""

import click


@click.command("migrate")
def command() -> None:
    """Create the database's tables, or upgrade them to this version."""
    from zonewarden.settings import load_settings
    from zonewarden.store.database import Database, migrate

    with Database(load_settings()) as database:
        changed = migrate(database)
    click.echo(f"{database.label} {'is now' if changed else 'was already'} up to date")
