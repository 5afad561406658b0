"""Says which inputs zonewarden's own build treats exactly as Kustomize does, so that the binary need not run.

Each check errs on the side of running it: for anything that Kustomize might refuse, and for any feature that
tests/render/kustomize/test_equivalence.py does not compare.
"""

import re
from collections.abc import Iterable, Sequence

from zonewarden.parse.node import MISSING, Node, descendants, scalar_text, value_at
from zonewarden.render.kustomize.kustomization import Generator, Kustomization, Transformer
from zonewarden.render.kustomize.patches import ANNOTATIONS, MERGE_KEYS, found_at, pointer, without
from zonewarden.render.kustomize.references import FOLLOWED_KINDS, Renamed
from zonewarden.render.kustomize.replacements import field_steps
from zonewarden.render.kustomize.resources import KustomizeResource
from zonewarden.render.kustomize.transformers import SCALED, TEMPLATES

_WORKLOADS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
    "Pod": "v1",
}
_FORMER_VERSIONS = {"CronJob": "batch/v1beta1"}
# The other transformers and the renaming of references are compared on these built-in kinds, and on custom ones.
_COMPARED_KINDS = frozenset(
    {
        *FOLLOWED_KINDS,
        *("ConfigMap", "Secret", "Service", "Namespace", "NetworkPolicy", "PodDisruptionBudget", "PriorityClass"),
        *("LimitRange", "ResourceQuota", "Gateway", "HTTPRoute", "GRPCRoute"),
    }
)
# These are compared too, unless they mention an object that is renamed.
_REFERRING_KINDS = frozenset({"PersistentVolume", "ServiceAccount", "StorageClass"})
# Kustomize also rewrites these kinds' references, but no built-in rule reads more of them than their names.
_UNREAD_KINDS = frozenset(
    {
        *("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Ingress", "CustomResourceDefinition"),
        *("APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    }
)
_MERGED_LISTS = {"volumeMounts": "mountPath"} | dict.fromkeys(
    ("containers", "initContainers", "volumes", "env", "imagePullSecrets"), "name"
)
_REPLACED_LISTS = frozenset(
    {
        *("args", "command", "envFrom", "tolerations", "nodeSelectorTerms", "matchExpressions", "accessModes"),
        *("requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"),
        *("metrics", "rules", "subjects", "items", "add", "drop", "policies", "volumeClaimTemplates", "sources"),
    }
)
_NAME = re.compile(r"[\w.-]*")
_NAME_PATTERN = re.compile(r"(?>(?:\.\*|[\w.-])*)")
_LABEL_SELECTOR = re.compile(r"(?>(?:\w[\w./-]*+=\w[\w.-]*+(?:,(?!$)|$))*)")
_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}")


def is_plain_kustomization(kustomization: Kustomization, resources: Sequence[KustomizeResource]) -> bool:
    """`resources` are its objects before its transformers run."""
    options = kustomization.root["generatorOptions"]
    return (
        not (kustomization.schemas or options["labels"] or options["annotations"])
        and all(map(_is_plain_generator, kustomization.generators))
        and _are_distinct(resources)
    )


def _is_plain_generator(generator: Generator) -> bool:
    entry = generator.entry
    return (
        _are_strings(entry[key] for key in ("name", "namespace", "type") if entry[key])
        and entry["options"].fields.keys() <= {"disableNameSuffixHash"}
        and entry["behavior"].value in (None, "create", "merge", "replace")
        and all(key and _NAME.fullmatch(key) for key in generator.data)
    )


def is_plain_step(step: Transformer, resources: Sequence[KustomizeResource]) -> bool:
    """Checks a step that Kustomize would be given. Patches and replacements have further checks below."""
    body = step.body
    if step.listed_in in ("", "transformers", "vars"):
        return False
    if step.action in ("commonLabels", "commonAnnotations"):
        return type(body.value) is dict and _are_strings(body.fields.values())
    if step.action == "labels":
        return type(body.value) is list and all(
            _are_strings(entry["pairs"].fields.values())
            and all(type(flag.value) is bool for key, flag in entry.fields.items() if key != "pairs")
            and entry["pairs"].fields
            and "includeVolumeClaimTemplates" not in entry
            for entry in body.elements
        )
    if step.action == "replicas":
        name = scalar_text(body["name"])
        return type(body["count"].value) is int and any(r.kind in SCALED and name in r.names for r in resources)
    if step.action == "images":
        is_literal = re.fullmatch(r"[\w./-]+", scalar_text(body["name"]))
        return bool(is_literal) and _are_strings(body.fields.values()) and "tagSuffix" not in body
    return step.action in ("patches", "replacements") or type(body.value) is str


def is_plain_selector(selector: Node, chosen: Sequence[KustomizeResource], with_patterns: bool = False) -> bool:
    """A patch's target finds an object by its first and its present name only."""
    words = (scalar_text(selector[key]) for key in ("group", "version", "kind", "name", "namespace"))
    return (
        bool(selector.fields)
        and selector.fields.keys() <= {"group", "version", "kind", "name", "namespace", "labelSelector"}
        and _are_strings(selector.fields.values())
        and all(map((_NAME_PATTERN if with_patterns else _NAME).fullmatch, words))
        and bool(_LABEL_SELECTOR.fullmatch(scalar_text(selector["labelSelector"])))
        and not (
            selector["namespace"]
            and (not with_patterns or any(r.is_cluster_scoped or len(r.namespaces) > 2 for r in chosen))
        )
        and not (with_patterns and selector["name"] and any(len(resource.names) > 2 for resource in chosen))
    )


def is_plain_patch(step: Transformer, chosen: Sequence[KustomizeResource]) -> bool:
    patch, target, chosen = step.body, step.entry["target"], _present(chosen)
    if step.entry["options"] or (target and not is_plain_selector(target, chosen, with_patterns=True)):
        return False
    if type(patch.value) is list:
        return bool(patch.elements and target) and (step.listed_in == "patches" or bool(target["name"]))
    if step.listed_in == "patchesJson6902" or not _are_strings((patch["kind"], patch["metadata"]["name"])):
        return False
    if not target:
        identity = scalar_text(patch["metadata"]["name"]), scalar_text(patch["metadata"]["namespace"]) or "default"
        if len(chosen) != 1 or chosen[0].root["apiVersion"].value != patch["apiVersion"].value:
            return False
        had = [(name, namespace or "default") for name, namespace in (chosen[0].identity, *chosen[0].previous)]
        if identity not in had:
            return False
    if patch["$patch"].value == "delete":
        return True
    return all(
        (resource.is_custom or _has_distinct_keys(resource.root))
        and _merges_plainly(resource.root, patch, "", resource)
        for resource in chosen
    )


def _has_distinct_keys(mapping: Node) -> bool:
    """Any strategic-merge patch makes Kustomize merge the elements of a list that have the same key."""
    for name, child in mapping.fields.items():
        if type(child.value) is list and name in MERGE_KEYS:
            first, last = MERGE_KEYS[name][0], MERGE_KEYS[name][-1]
            keys = {scalar_text(element[first] or element[last]) for element in child.value}
            if len(keys - {""}) < len(child.value) or not all(map(_has_distinct_keys, child.value)):
                return False
        elif type(child.value) is dict and not _has_distinct_keys(child):
            return False
    return True


def _merges_plainly(base: Node, patch: Node, key: str, resource: KustomizeResource) -> bool:
    if not patch:
        return True
    if base and any((type(base.value) is kind) != (type(patch.value) is kind) for kind in (dict, list)):
        return False
    if type(patch.value) is dict:
        return all(
            not name.startswith("$") and _merges_plainly(base[name], child, name, resource)
            for name, child in patch.value.items()
        )
    if type(patch.value) is not list:
        return True
    if resource.is_custom or key in _REPLACED_LISTS:
        return bool(patch.elements) and all(
            node and not any(name.startswith("$") for name in node.fields) for node in descendants(patch)
        )
    version = resource.root["apiVersion"].value
    if (version, resource.kind, key) == ("v1", "Service", "ports"):
        # The protocol is a part of the key too. Kustomize mistakes one that is left out, and then orders otherwise.
        protocols = {scalar_text(port["protocol"]) for port in (*base.elements, *patch.elements)}
        ours, theirs = ([port["port"].value for port in ports.elements] for ports in (base, patch))
        is_in_order = ours[: len(theirs)] == theirs
        merge_key = "port" if protocols == {""} or (protocols == {"TCP"} and is_in_order) else None
    else:
        merge_key = _MERGED_LISTS.get(key) if _WORKLOADS.get(resource.kind) == version else None
    if merge_key is None:
        return False
    old, new = ({scalar_text(e[merge_key]): e for e in node.elements} for node in (base, patch))
    return (
        (len(old), len(new)) == (len(base.elements), len(patch.elements))
        and bool(new)
        and "" not in old.keys() | new.keys()
        and all(_merges_plainly(old.get(name, MISSING), element, "", resource) for name, element in new.items())
    )


def is_plain_operation(root: Node, operation: Node) -> bool:
    """Kustomize refuses a JSON patch whose path is not there."""
    action, steps = operation["op"].value, pointer(operation["path"])
    has_odd_step = any(not step or re.search(r"[=*\[\]]", step) for step in steps)
    if has_odd_step or not scalar_text(operation["path"]).startswith("/"):
        return False
    if steps in (["kind"], ["apiVersion"], ["metadata"], ANNOTATIONS):
        return False
    if action != "remove" and not (action in ("add", "replace") and operation["value"]):
        return False
    parent, last = found_at(root, steps[:-1]), steps[-1]
    if type(parent.value) is list:
        allowed = range(len(parent.value) + (action == "add"))
        return (last == "-" and action == "add") or (bool(_INTEGER.fullmatch(last)) and int(last) in allowed)
    is_mapping = type(parent.value) is dict or (steps[:-1] == ANNOTATIONS and parent is MISSING)
    return is_mapping and (last in parent or (action != "remove" and last != "-" and not last.isdecimal()))


def is_plain_source(replacement: Node, sources: Sequence[KustomizeResource]) -> bool:
    source = replacement["source"]
    selector = without(source, "fieldPath", "options")
    return (
        len(sources) == 1
        and replacement.fields.keys() == {"source", "targets"}
        and bool(replacement["targets"].elements)
        and is_plain_selector(selector, ())
        and "labelSelector" not in source
        and "*" not in scalar_text(source["fieldPath"])
        and _has_plain_options(source["options"])
    )


def _has_plain_options(options: Node) -> bool:
    types = {"delimiter": str, "index": int, "create": bool}
    return all(type(option.value) is types.get(key) for key, option in options.fields.items())


def is_plain_replacement(target: Node, value: Node, chosen: Sequence[KustomizeResource]) -> bool:
    options, text = target["options"], scalar_text(value)
    return (
        type(value.value) in (str, int)
        and all(is_plain_selector(selector, ()) for selector in (target["select"], *target["reject"].elements))
        and not any(selector["labelSelector"] for selector in target["reject"].elements)
        and _has_plain_options(options)
        and all(
            resource.kind != "Secret" and _is_plain_field(resource.root, field_steps(path), text, options)
            for resource in _present(chosen)
            for path in target["fieldPaths"].elements or [value_at("metadata.name", target)]
        )
    )


def _is_plain_field(node: Node, steps: Sequence[str], text: str, options: Node) -> bool:
    if not steps:
        return bool(text) and (
            type(node.value) is str
            or (type(node.value) is int and not options["delimiter"] and bool(_INTEGER.fullmatch(text)))
        )
    step, rest = steps[0], steps[1:]
    if type(node.value) is list:
        key, is_match, wanted = step.strip("[]").partition("=")
        if is_match:  # Kustomize takes the value for a pattern, which may match in the middle of another.
            picked = [element for element in node.value if wanted in scalar_text(element[key])]
            if not re.fullmatch(r"[\w-]+", wanted):
                return False
            if not all(element[key].value == wanted or _is_passed_over(element, rest, options) for element in picked):
                return False
            picked = [element for element in picked if element[key].value == wanted]
        else:
            picked = node.value if step == "*" else [child for at, child in enumerate(node.value) if step == str(at)]
        return bool(picked) and all(_is_plain_field(element, rest, text, options) for element in picked)
    if type(node.value) is not dict or step.isdecimal() or re.search(r"[=*]", step):
        return False
    if step.strip("[]") in node:
        return _is_plain_field(node[step.strip("[]")], rest, text, options)
    # A field that is created gets the type that its text has in YAML.
    is_text = re.fullmatch(r"[A-Za-z][\w./-]{5,}", text) is not None
    are_keys = all(re.fullmatch(r"\[?[A-Za-z][\w./-]*\]?", key) for key in steps)
    return bool(options["create"].value) and not options["delimiter"] and is_text and are_keys


def _is_passed_over(element: Node, steps: Sequence[str], options: Node) -> bool:
    """Kustomize leaves an element alone if it lacks the next field, unless that is to be created."""
    is_key = bool(steps) and re.fullmatch(r"[A-Za-z]\w*", steps[0]) is not None
    return is_key and steps[0] not in element and not options["create"].value


def is_plain_result(resources: Sequence[KustomizeResource], renamed: Renamed, unpruned: bool) -> bool:
    old_names = {name for _, name in renamed}
    for resource in resources:
        kind, root = resource.kind, resource.root
        # Kustomize takes Knative's Service for the built-in one, which matters only to labels and references.
        is_namesake = kind == "Service" and resource.is_custom and not resource.common_values
        if is_namesake or kind in _REFERRING_KINDS or (kind in _UNREAD_KINDS and unpruned and not resource.previous):
            body = (child for key, child in root.fields.items() if key != "metadata")
            if old_names and any(scalar_text(node) in old_names for child in body for node in descendants(child)):
                return False
        elif resource.is_custom:
            # Kustomize knows some of its paths by the kind's name alone.
            if kind in (*FOLLOWED_KINDS, *TEMPLATES, "Service", "NetworkPolicy") or kind.endswith("List"):
                return False
        elif kind not in _COMPARED_KINDS and (unpruned or kind not in _UNREAD_KINDS):
            return False
        versions = (_WORKLOADS.get(kind, root["apiVersion"].value), _FORMER_VERSIONS.get(kind))
        if root["apiVersion"].value not in versions or not _has_plain_metadata(root):
            return False
    return all(len(found) == 1 for found in renamed.values()) and _are_distinct(resources)


def _has_plain_metadata(root: Node) -> bool:
    """Kustomize turns annotations into strings, and acts on its own."""
    metadata = root["metadata"]
    return (
        _are_strings((root["apiVersion"], root["kind"], metadata["name"]))
        and bool(metadata["name"].value)
        and ("namespace" not in metadata or _are_strings([metadata["namespace"]]))
        and all(type(metadata[key].value) is dict for key in ("labels", "annotations") if key in metadata)
        and _are_strings(metadata["annotations"].fields.values())
        and not any("config.kubernetes.io/" in key or "config.k8s.io/" in key for key in metadata["annotations"].fields)
    )


def _are_distinct(resources: Sequence[KustomizeResource]) -> bool:
    """Kustomize refuses two objects of one identity."""
    present = _present(resources)
    identities = {(r.kind, r.identity[0], "" if r.is_cluster_scoped else r.identity[1] or "default") for r in present}
    return len(identities) == len(present)


def _present(resources: Sequence[KustomizeResource]) -> list[KustomizeResource]:
    """Kustomize is not given the objects that only patches describe."""
    return [resource for resource in resources if not resource.missing_target]


def _are_strings(nodes: Iterable[Node]) -> bool:
    return all(type(node.value) is str for node in nodes)
