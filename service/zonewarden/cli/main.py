"""The `zonewarden` command. Each subcommand's module is imported only when it is used."""

import gc
import importlib
import signal
from typing import Any

import click

from zonewarden.core.errors import ZonewardenError
from zonewarden.core.text import printable

COMMANDS = (
    "scan", "explain", "outage", "impact", "clusters", "reservations", "rules",
    "sync", "up", "repos", "violations", "summary", "waivers", "report",
    "poller", "worker", "api", "migrate", "tokens",
)  # fmt: skip
# These commands share a module. Any other is `command` in the module of its name.
_SHARED_MODULES = {
    **dict.fromkeys(("violations", "summary", "waivers"), "queries"),
    **dict.fromkeys(("outage", "impact", "clusters", "reservations"), "questions"),
}
COULD_NOT_DO_THE_JOB = 2


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = (_SHARED_MODULES[cmd_name], cmd_name) if cmd_name in _SHARED_MODULES else (cmd_name, "command")
        # Importing makes many objects and no garbage, so collecting would only slow the start.
        gc.disable()
        try:
            command: click.Command = getattr(importlib.import_module(f"zonewarden.cli.{module}"), name)
        finally:
            gc.freeze()
            gc.enable()
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            # Click suggests only from the commands that are already loaded.
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx) from error

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ZonewardenError as error:
            problem = printable(str(error))
        except MemoryError:
            problem = "ran out of memory, so the job is not done; give it more, or `exclude` what need not be checked"
        # The message is printed here, where the failed work's memory has been released.
        click.echo(f"zonewarden: {problem}", err=True)
        raise click.exceptions.Exit(COULD_NOT_DO_THE_JOB)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="zonewarden")
def main() -> None:
    """Find GKE placement and reservation mistakes in Git, and keep their history."""
    # A parent may have passed on its ignoring of this signal, and then no child's exit status could be read.
    if hasattr(signal, "SIGCHLD") and signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
