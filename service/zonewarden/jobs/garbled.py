"""Skipped files that are not even YAML. A scan has nothing to say of them, but one may have been a manifest."""

from zonewarden.core.coverage import Skipped
from zonewarden.core.tree import EntryKind, Tree
from zonewarden.manifests.documents import YamlError, read_documents
from zonewarden.policy.policy import Policy

# Larger ones are data, such as a dashboard. They count only if they start as an encrypted file does.
_LARGEST_PARSED = 20_000


class GarbledFiles:
    """Follows one repository, and reads a file again only when it changes."""

    def __init__(self) -> None:
        self._skipped: tuple[Skipped, ...] = ()
        self._garbled: set[str] = set()
        self._seen: dict[str, Skipped] = {}

    def among(self, skipped: tuple[Skipped, ...], changed: set[str], tree: Tree, policy: Policy) -> set[str]:
        if skipped is not self._skipped:
            before, self._skipped, self._seen = self._seen, skipped, {entry.path: entry for entry in skipped}
            changed = changed | {path for path, _ in before.items() ^ self._seen.items()}
        self._garbled -= changed
        for path in changed & self._seen.keys():
            if tree.entries[path].kind is EntryKind.FILE and not policy.excludes(path) and _is_garbled(tree.read(path)):
                self._garbled.add(path)
        return self._garbled


def _is_garbled(data: bytes) -> bool:
    if len(data) > _LARGEST_PARSED:
        return data.startswith(b"\0")
    try:
        read_documents("", data)
    except YamlError:
        return True
    return False
