"""Which placement blocks of a chart's values are evidently the Kubernetes types.

A chart may give these names any shape, and build the real field in its templates.
"""

from zonewarden.manifests.node import Node

_AFFINITIES = ("nodeAffinity", "podAffinity", "podAntiAffinity")
_TIMINGS = ("requiredDuring", "preferredDuring")
# A selector with one of these is a chart's own settings, not labels.
_SETTINGS = frozenset({"enabled", "enable", "create", "key", "value", "values", "label", "labels"})
_ITEM_FIELDS = {
    "tolerations": frozenset({"key", "operator", "value", "effect", "tolerationSeconds"}),
    "topologySpreadConstraints": frozenset({"maxSkew", "topologyKey", "whenUnsatisfiable"}),
}


def evident_part(name: str, block: Node) -> Node | None:
    """The block, without the keys that may be the chart's own."""
    if name == "nodeSelector":
        labels = block.fields
        is_plain = _SETTINGS.isdisjoint(labels) and not any(value.fields for value in labels.values())
        return _only(block, [key for key in labels if "/" in key or (is_plain and not labels[key].elements)])
    if name == "affinity":
        return _only(block, [key for key in _AFFINITIES if _is_affinity(block[key])])
    items = block.elements
    is_plain = all(not _ITEM_FIELDS[name].isdisjoint(item.fields) and "enabled" not in item for item in items)
    return block if items and is_plain else None


def _is_affinity(block: Node) -> bool:
    return bool(block.fields) and all(key.startswith(_TIMINGS) for key in block.fields)


def _only(block: Node, keys: list[str]) -> Node | None:
    kept = {key: block[key] for key in keys}
    return Node(kept, block.path, block.line, block.column, 1, block.key_line, block.key_column) if kept else None
