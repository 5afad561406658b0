"""A reply that is already compressed."""

import gzip
import re
from collections.abc import Mapping

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

_ACCEPTED = re.compile(r"\bgzip\b(?!\s*;\s*q=0[.0]*\s*(?:,|$))", re.IGNORECASE)


class GzippedJson(Response):
    """It is unpacked only for a client that does not accept gzip."""

    media_type = "application/json"

    def __init__(self, packed: bytes, headers: Mapping[str, str]) -> None:
        self._plain_headers = {**headers, "Vary": "Accept-Encoding"}
        super().__init__(packed, headers=self._plain_headers | {"Content-Encoding": "gzip"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _ACCEPTED.search(Headers(scope=scope).get("accept-encoding", "")):
            await super().__call__(scope, receive, send)
            return
        body = await run_in_threadpool(gzip.decompress, self.body)
        await Response(body, headers=self._plain_headers, media_type=self.media_type)(scope, receive, send)
