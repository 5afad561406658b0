"""Which entities must be checked again when something in the index changes."""

from collections.abc import Iterable

from zonewarden.model.entity import Entity
from zonewarden.model.index import Address


class Readers:
    def __init__(self) -> None:
        self._reads: dict[Entity, tuple[Address, ...]] = {}
        self._readers: dict[Address, set[Entity]] = {}
        self._unknown: set[Entity] = set()

    def note(self, entity: Entity, reads: Iterable[Address]) -> None:
        self.forget(entity)
        self._reads[entity] = addresses = tuple(reads)
        for address in addresses:
            if address in self._readers:
                self._readers[address].add(entity)
            else:
                self._readers[address] = {entity}

    def note_unknown(self, entities: Iterable[Entity]) -> None:
        """They may have read anything."""
        self._unknown.update(entities)

    def forget(self, entity: Entity) -> None:
        self._unknown.discard(entity)
        for address in self._reads.pop(entity, ()):
            self._readers[address].discard(entity)
            if not self._readers[address]:
                del self._readers[address]

    def of(self, addresses: set[Address]) -> set[Entity]:
        return self._unknown.union(*(self._readers[address] for address in addresses if address in self._readers))
