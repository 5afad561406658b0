"""Renders that are never repeated for the same input."""

import hashlib
import threading
from collections.abc import Mapping, Sequence

from zonewarden.render import tools
from zonewarden.render.memo import Recent
from zonewarden.render.tools import InterruptedRenderError, RefusedError, RenderError

_CACHE_BYTES = 16 * 2**20
_ENTRY_BYTES = 1024


class Renderer:
    """Keyed by all that the tool is given, so an edit that does not reach it, such as a comment, runs nothing."""

    def __init__(self) -> None:
        self._outcomes: Recent[bytes, bytes | tuple[type[Exception], str]] = Recent(_CACHE_BYTES)
        self._lock = threading.Lock()

    def run(self, tool: str, arguments: Sequence[str], files: Mapping[str, bytes]) -> bytes:
        """As `tools.run`."""
        contents = [(name, hashlib.sha256(files[name]).digest()) for name in sorted(files)]
        key = hashlib.sha256(ascii((tools.identity(tool), arguments, contents)).encode()).digest()
        with self._lock:
            outcome = self._outcomes.get(key)
        if outcome is None:
            try:
                outcome = tools.run(tool, arguments, files)
            except InterruptedRenderError:
                raise
            except (RenderError, RefusedError) as error:
                outcome = type(error), str(error)
            with self._lock:
                self._outcomes.put(
                    key, outcome, _ENTRY_BYTES + len(outcome if isinstance(outcome, bytes) else outcome[1])
                )
        if isinstance(outcome, bytes):
            return outcome
        raise outcome[0](outcome[1])
