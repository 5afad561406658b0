"""The ways out for a report."""

from collections.abc import Callable
from functools import partial

from zonewarden.core.finding import Json
from zonewarden.reports.mail import send_mail
from zonewarden.reports.settings import ReportSettings
from zonewarden.reports.webhook import post_webhook


def configured_channels(settings: ReportSettings) -> dict[str, Callable[[Json], None]]:
    """By name, what sends a report or raises `DeliveryError`."""
    channels: dict[str, Callable[[Json], None]] = {}
    if settings.report_email_to:
        channels["email"] = partial(send_mail, settings)
    if settings.report_webhook_url:
        channels["webhook"] = partial(post_webhook, settings)
    return channels
