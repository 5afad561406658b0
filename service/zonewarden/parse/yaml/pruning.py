"""Says which parts of a manifest no rule reads. Building no nodes for them saves a tenth of a large scan."""

import re


class FieldMask:
    """Says what to build of a mapping, or of each mapping in a list."""

    __slots__ = ("named", "other")

    def __init__(self, named: dict[str, "FieldMask"] | None = None, other: "FieldMask | None" = None) -> None:
        self.named = named or {}
        self.other = other or self


UNPRUNED = FieldMask()
# The collection is left empty, but for placement fields that were indented into it by mistake.
PRUNED = FieldMask()
PLACEMENT_FIELDS = frozenset({"nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"})

CONTAINER_DETAILS = (
    *("args", "command", "env", "envFrom", "lifecycle", "ports", "securityContext", "volumeMounts"),
    *("livenessProbe", "readinessProbe", "startupProbe"),
)
_CONTAINER = FieldMask(dict.fromkeys(CONTAINER_DETAILS, PRUNED), UNPRUNED)
_BODY = FieldMask(
    dict.fromkeys(("containers", "initContainers"), _CONTAINER)
    | dict.fromkeys((*PLACEMENT_FIELDS, "labels", "matchLabels", "values", "valuesObject"), UNPRUNED)
)
_OBJECT = FieldMask({"status": PRUNED, "metadata": FieldMask({"managedFields": PRUNED}, UNPRUNED)}, _BODY)


def _without(*keys: str) -> FieldMask:
    return FieldMask(_OBJECT.named | dict.fromkeys(keys, PRUNED), UNPRUNED)


_BY_KIND = {
    "ConfigMap": _without("data", "binaryData"),
    "Secret": _without("data", "stringData"),
    "CustomResourceDefinition": _without("spec"),
    "ClusterRole": _without("rules"),
    "Role": _without("rules"),
    **dict.fromkeys(("Application", "ApplicationSet", "HelmRelease", "ComputeClass"), UNPRUNED),
}
_KIND = re.compile(r"\nkind: +[\"']?(\w+)")


def field_mask_for(text: str) -> FieldMask:
    """Returns one document's mask. Its kind is needed first, and `data` is often written above `kind`."""
    kinds = _KIND.findall("\n" + text)
    # Kueue keeps its own configuration in a ConfigMap.
    is_prunable = len(kinds) == 1 and "config.kueue.x-k8s.io" not in text
    return _BY_KIND.get(kinds[0], _OBJECT) if is_prunable else UNPRUNED
