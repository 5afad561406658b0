"""Puts each location's source line beside it."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from zonewarden.core.finding import Location
from zonewarden.core.foreign import MOUNTS, split_path
from zonewarden.core.text import printable
from zonewarden.core.tree import Tree, UnreadableFileError
from zonewarden.engine.results import CheckResult, RawFinding
from zonewarden.parse.excerpts import source_lines
from zonewarden.parse.hcl.excerpts import without_other_values

_WIDTH = 160
_FILES_KEPT = 64
# One commit after another quotes the same files, so the lines of small ones outlive their reader.
_SMALL_FILE_BYTES, _SMALL_FILES_KEPT = 2**14, 512
_small_file_lines = lru_cache(maxsize=_SMALL_FILES_KEPT)(source_lines)


def quoted_paths(result: CheckResult) -> set[str]:
    """Returns the files whose lines `ExcerptReader.quote` shows."""
    paths = {place.path for finding, _ in result.findings for place in (finding.primary, *finding.related)}
    return paths | {
        place.path for it in result.watched for place in (it.location, it.definition, it.declared_at) if place
    }


def _lines(data: bytes) -> list[str]:
    return _small_file_lines(data) if len(data) <= _SMALL_FILE_BYTES else source_lines(data)


class ExcerptReader:
    def __init__(
        self,
        tree: Tree,
        read_foreign: Callable[[str], bytes] | None = None,
        exported: Iterable[Mapping[str, tuple[str, int]]] = (),
        note_quoted: Callable[[str, str], None] = lambda path, line: None,
    ) -> None:
        """Another repository's lines come from its export, or else from its tree."""

        @lru_cache(maxsize=_FILES_KEPT)
        def lines_of(path: str) -> list[str]:
            try:
                if read_foreign and path.startswith(MOUNTS):
                    return _lines(read_foreign(path))
                return _lines(tree.read(path)) if path in tree.entries else []
            except UnreadableFileError:
                return []

        self.lines_of = lines_of
        self._exported = list(exported)
        self._note_quoted = note_quoted

    def quote(self, result: CheckResult) -> CheckResult:
        if not (result.findings or result.watched):
            return result
        findings = (
            RawFinding(f._replace(primary=self.line(f.primary), related=tuple(map(self.line, f.related))), origin)
            for f, origin in result.findings
        )
        watched = (
            it._replace(
                location=self.line(it.location),
                definition=it.definition and self.line(it.definition),
                declared_at=it.declared_at and self.line(it.declared_at),
            )
            for it in result.watched
        )
        return result._replace(findings=tuple(findings), watched=tuple(watched))

    def line(self, place: Location) -> Location:
        """Returns the location as it is shown: with its line, and with its repository apart from its path."""
        place = self.with_source(place)
        repo, path = split_path(place.path)
        return place._replace(path=path, repo=repo) if repo else place

    def with_source(self, place: Location) -> Location:
        line, message = f"{place.path}:{place.line}", printable(place.message)
        for excerpts in self._exported if place.path.startswith(MOUNTS) else ():
            if excerpt := excerpts.get(f"{line}:{place.column}") or excerpts.get(line):
                return place._replace(message=message, source=excerpt[0], source_column=excerpt[1])
        lines = self.lines_of(place.path)
        text = lines[place.line - 1].rstrip() if 0 < place.line <= len(lines) else ""
        self._note_quoted(place.path, text)
        text = without_other_values(place.path, text, place.column, place.length)
        start = max(0, min(place.column - _WIDTH // 2, len(text) - _WIDTH))
        shown = text[start : start + _WIDTH]
        # Each character is replaced by one, so that columns stay true.
        shown = shown if shown.isprintable() else "".join(c if c.isprintable() else " " for c in shown)
        return place._replace(message=message, source=shown, source_column=start + 1)
