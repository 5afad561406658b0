"""Tells a change to what some objects say from a change to where they say it."""

from itertools import groupby

from zonewarden.model import keys
from zonewarden.model.cluster import Cluster
from zonewarden.model.entity import Entity
from zonewarden.model.index import Address, Index
from zonewarden.parse.node import Node, descendants

# Nearly every workload reads the keys of these relations, and the cluster's own.
_OF_POOLS = frozenset(key.parts[0] for key in (keys.ALL_POOLS, keys.pool(""), keys.class_pools("")))
_OF_NAMESPACES = keys.namespace("").parts[0]
_FOLLOWED = _OF_POOLS | {_OF_NAMESPACES, keys.CLUSTER_OBJECTS.parts[0]}


class Meanings:
    """While the meaning of an address stays the same, so does any answer that has read it and quotes no line."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._meanings: dict[Address, object] = {}

    def note(self, reads: set[Address]) -> None:
        for address in reads:
            if address[1][0] in _FOLLOWED and address not in self._meanings and (meaning := self._meaning(address)):
                self._meanings[address] = meaning

    def changed_among(self, touched: set[Address]) -> set[Address]:
        """It must see every address that is touched, once the index is up to date."""
        for address in self._meanings.keys() & touched:
            if self._meaning(address) != self._meanings[address]:
                del self._meanings[address]
        return {address for address in touched.difference(self._meanings) if self._index.can_answer(address)}

    def _meaning(self, address: Address) -> object:
        """It is None where nothing is, and equals nothing else where any change counts."""
        index, (scope, parts) = self._index, address
        if parts == keys.CLUSTER_OBJECTS.parts:
            cluster = index.clusters.get(scope) if isinstance(scope, str) else None
            return cluster and (bool(index.size(address)), _of_cluster(cluster))
        if not (index.size(address) and index.can_answer(address)):
            return None
        if self._has_rivals(address):
            return object()
        if parts[0] in _OF_POOLS:
            return [_of_object(pool) for pool in index.lookup(address)]
        # Only the labels of a namespace are read. Where all its copies agree, it is the same which are nearest.
        first, *others = ((one.is_fragment, _of_node(one.root["metadata"]["labels"])) for one in index.lookup(address))
        return first if all(other == first for other in others) else object()

    def _has_rivals(self, address: Address) -> bool:
        """Bound and unbound objects are found together, and their places decide which come first."""
        scope, parts = address
        if scope is None:
            return any(self._index.size((cluster, parts)) for cluster in self._index.clusters)
        return isinstance(scope, str) and bool(self._index.size((None, parts)))


def _of_cluster(cluster: Cluster) -> object:
    descriptions = (
        (found._replace(place=None, facts=tuple(fact._replace(place=None) for fact in found.facts)))
        for found in cluster.descriptions
    )
    # Each pool describes its cluster, mostly as the pool before it does.
    distinct = [found for found, _ in groupby(descriptions)]
    return vars(cluster) | {"descriptions": distinct, "origins": set(cluster.origins)}, str(cluster)


def _of_object(entity: Entity) -> object:
    unit = entity.deployed.unit._replace(objects=(), gaps=())
    return unit, entity.cluster_name, entity.resource, entity.part, entity.is_fragment, _of_node(entity.root)


def _of_node(root: Node) -> object:
    return [
        (type(node), type(node.value), bool(node.line), tuple(node.fields) or len(node.elements) or node.value)
        for node in descendants(root)
    ]
