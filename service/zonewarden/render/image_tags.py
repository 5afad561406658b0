"""Recognises edits that change only image tags. They are most commits of a GitOps repository, and place no Pod."""

import hashlib
import re
from collections.abc import Callable, Mapping

from zonewarden.core.tree import EntryKind, UnreadableFileError
from zonewarden.parse.manifest import VALUES_KIND
from zonewarden.parse.yaml.scalars import resolve
from zonewarden.render.files import FileResult
from zonewarden.render.inputs import KUSTOMIZATION_NAMES, TreeIndex, name_of
from zonewarden.render.targets.target import matters_to_readers

_END = rb"(?=[\"']?(?: +#.*)?\r?$)"
_IMAGE_TAG = re.compile(
    rb"^([ -]*+image: ++[\"']?(?>(?:[\w.:-]++/){0,99})[\w.-]++:)\w[\w.:@-]*+(?<!:)" + _END, re.MULTILINE
)
_NEW_TAG = re.compile(rb"^([ -]*+newTag: ++([\"']?))(\w[\w.-]*+)" + _END, re.MULTILINE)


class ImageTagEdits:
    def __init__(
        self, index: TreeIndex, files: Mapping[str, FileResult], is_computed_from: Callable[[str], bool]
    ) -> None:
        """`is_computed_from` says whether a template or Terraform has read a file, and so may act on its tags."""
        self._is_computed_from = is_computed_from
        self._index = index
        self._files = files
        # A file gets the digest of its text without tags at its first edit, so that a single scan pays nothing.
        self._digests: dict[str, bytes] = {}
        self._passed_over: set[str] = set()
        self._quoted: set[str] = set()

    def note_quoted(self, path: str, line: str) -> None:
        """Once an excerpt shows a tag, every edit of its file is followed, so that no excerpt shows an older one."""
        if "image:" in line or "newTag:" in line:
            self._quoted.add(path)

    def others_among(self, edited: set[str], tags_matter: bool) -> set[str]:
        """Returns the edits that have to be followed. `tags_matter` where a custom rule may read an image."""
        if tags_matter:
            edited, self._passed_over, self._digests = edited | self._passed_over, set(), {}
            return edited
        same = set()
        for path in edited:
            before = self._digests.pop(path, None)
            if path in self._files and (digest := self._digest(path)):
                self._digests[path] = digest
                if digest == before and path not in self._quoted and not self._is_computed_from(path):
                    same.add(path)
        self._passed_over = (self._passed_over - edited) | same
        return edited - same

    def _digest(self, path: str) -> bytes | None:
        """Only manifests and kustomizations have one. A chart may act on a tag among its values."""
        entry, unit = self._index.entry(path), self._files[path].unit
        is_kustomization = name_of(path) in KUSTOMIZATION_NAMES
        objects = unit.objects if unit and not (unit.gaps or unit.duplicates) else ()
        if entry is None or entry.kind is not EntryKind.FILE or not (objects or is_kustomization):
            return None
        if any(found.resource.kind == VALUES_KIND or matters_to_readers(found) for found in objects):
            return None
        try:
            text = self._index.read(path) + b"\n"
        except UnreadableFileError:
            return None
        rest = _NEW_TAG.sub(_without_new_tag, text) if is_kustomization else _IMAGE_TAG.sub(b"\\1\0", text)
        return hashlib.sha256(rest).digest()


def _without_new_tag(line: re.Match[bytes]) -> bytes:
    """Kustomize refuses a tag that YAML reads as anything but text, so such a tag stays."""
    start, quote, tag = line.groups()
    return start + b"\0" if quote or isinstance(resolve(tag.decode()), str) else line[0]
