"""Entities that are built as soon as their file is read, before their cluster is known."""

from contextlib import suppress

from zonewarden.catalog.catalog import Catalog
from zonewarden.model.adapters.kinds import entities_of
from zonewarden.model.companions import Service
from zonewarden.model.entity import DeployedObject, Entity
from zonewarden.model.index import key_parts
from zonewarden.model.workload import Workload
from zonewarden.parse.node import Node
from zonewarden.render.units import Unit

# These are most entities. What they hold comes from their manifest alone, whatever its unit and cluster.
_MOVABLE = (Workload, Service)


class PreparedEntities:
    """While children parse files, this work runs beside theirs. Afterwards it would keep every other core waiting."""

    def __init__(self) -> None:
        self._by_root: dict[tuple[Node, Catalog], list[Entity]] = {}

    def prepare(self, unit: Unit, catalog: Catalog) -> None:
        for manifest in unit.objects:
            resource = manifest.resource
            if resource.kind == "Service" or (resource.group, resource.kind) in catalog.pod_sources:
                # A failure comes again when the object is deployed, and is reported then.
                with suppress(Exception):
                    entities = entities_of(DeployedObject(manifest, unit, None), catalog)
                    for entity in entities:
                        key_parts(entity)
                    self._by_root[manifest.root, catalog] = entities

    def take(self, deployed: DeployedObject, catalog: Catalog) -> list[Entity]:
        """Returns nothing if the object was not prepared, has been changed since, or has been taken already."""
        found = self._by_root.pop((deployed.manifest.root, catalog), [])
        for entity in found:
            if not isinstance(entity, _MOVABLE) or entity.deployed.manifest is not deployed.manifest:
                return []
            entity.deployed, entity.cluster_name = deployed, deployed.cluster
        return found

    def clear(self) -> None:
        self._by_root.clear()
