"""A report that could not be sent."""

from zonewarden.core.errors import ZonewardenError


class DeliveryError(ZonewardenError):
    """Its text holds no secret. `retry_after` is how many seconds the server asked to be left alone."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
