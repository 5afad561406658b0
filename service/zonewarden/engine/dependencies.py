"""Which checks a change can reach."""

from collections.abc import Iterable
from functools import lru_cache

from zonewarden.model.entity import Entity
from zonewarden.model.index import Address


def text_of(path: str) -> Address:
    """A result that quotes a file rests on its text, which may change while no object does."""
    return ("text",), (path,)


@lru_cache(maxsize=1024)
def _first_copy(address: Address) -> Address:
    """Most of what a check reads is read by nearly all, and each would keep an address of its own for it."""
    return address


class Dependencies:
    """Knows which entities have read each address of the index."""

    def __init__(self) -> None:
        self._reads: dict[Entity, tuple[Address, ...]] = {}
        self._readers: dict[Address, set[Entity]] = {}
        self._unknown: set[Entity] = set()

    def note(self, entity: Entity, reads: set[Address]) -> None:
        """A check that is repeated mostly reads what it read before."""
        before = set(self._reads.get(entity, ()))
        self._unknown.discard(entity)
        self._drop(entity, before - reads)
        self._reads[entity] = tuple(map(_first_copy, reads))
        for address in reads - before:
            if address in self._readers:
                self._readers[address].add(entity)
            else:
                self._readers[address] = {entity}

    def note_unknown(self, entities: Iterable[Entity]) -> None:
        """These entities may have read anything."""
        self._unknown.update(entities)

    def forget(self, entity: Entity) -> None:
        self._unknown.discard(entity)
        self._drop(entity, self._reads.pop(entity, ()))

    def _drop(self, entity: Entity, addresses: Iterable[Address]) -> None:
        for address in addresses:
            self._readers[address].discard(entity)
            if not self._readers[address]:
                del self._readers[address]

    def readers_of(self, addresses: set[Address]) -> set[Entity]:
        return self._unknown.union(*(self._readers[address] for address in addresses if address in self._readers))

    def is_read(self, address: Address) -> bool:
        return address in self._readers
