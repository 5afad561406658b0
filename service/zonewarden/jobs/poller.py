"""The poller's loop: polls what is due, keeps up with the policy, and wakes workers."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from zonewarden.jobs import presence
from zonewarden.jobs.background import repeating
from zonewarden.jobs.central import PolicyFile
from zonewarden.jobs.planning import follow_rules_and_policy
from zonewarden.jobs.polling import Polls
from zonewarden.jobs.waking import Wake, wake_workers
from zonewarden.reports.nightly import run_due
from zonewarden.reports.settings import load_report_settings
from zonewarden.settings import Settings
from zonewarden.store.database import Database
from zonewarden.store.states import Role

_TICK_SECONDS = 0.25
_UPKEEP_SECONDS = 1
_POLICY_SECONDS = 5
_REPORT_SECONDS = 5
_log = logging.getLogger(__name__)


@contextmanager
def polling(database: Database, settings: Settings, wake: Wake | None) -> Iterator[None]:
    """Does a poller's work, in threads, for the length of the block. Each duty has its own, so none delays another."""
    load_report_settings()
    policy_file = PolicyFile(settings.policy_file)
    policy_file.adopt(database)
    with ExitStack() as stack:
        stack.enter_context(presence.announced(database, settings, Role.POLLER))
        polls = stack.enter_context(Polls(database, settings))
        stack.enter_context(repeating(polls.start_due, _TICK_SECONDS))
        stack.enter_context(repeating(partial(_adopt, policy_file, database), _POLICY_SECONDS, at_once=False))
        stack.enter_context(repeating(partial(follow_rules_and_policy, database), _UPKEEP_SECONDS))
        stack.enter_context(repeating(partial(wake_workers, database, wake), _UPKEEP_SECONDS))
        stack.enter_context(repeating(partial(run_due, database, settings), _REPORT_SECONDS))
        yield


def _adopt(policy_file: PolicyFile, database: Database) -> None:
    if policy_file.adopt(database):
        _log.info("the central policy has changed; every tip is evaluated again")
