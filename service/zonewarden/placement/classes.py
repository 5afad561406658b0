"""Which compute class a Pod gets."""

from enum import Enum
from typing import NamedTuple

from zonewarden.catalog.hardware import BuiltinClass
from zonewarden.manifests.node import Node
from zonewarden.model import labels
from zonewarden.model.companions import Namespace
from zonewarden.model.compute_class import DEFAULT_CLASS, ComputeClass
from zonewarden.model.entity import Stated
from zonewarden.model.scope import Scope, distinct
from zonewarden.model.workload import Workload


class ChosenBy(Enum):
    POD = "its selector"
    NAMESPACE = "its namespace"
    CLUSTER = "the cluster's default"


class ClassChoice(NamedTuple):
    name: str
    # The selector, the namespace's label, or the default class's own name.
    node: Node
    chosen_by: ChosenBy
    builtin: Stated[BuiltinClass] | None = None
    # None where it is built in, or not in view.
    definition: ComputeClass | None = None


class ClassChoices(NamedTuple):
    """More than one where equally near definitions differ."""

    choices: tuple[ClassChoice | None, ...] = (None,)
    is_known: bool = True


_NO_CLASS = ClassChoices()
_UNKNOWN_CLASS = ClassChoices(is_known=False)


def choose_class(workload: Workload, scope: Scope) -> ClassChoices:
    terms = [term for term in workload.terms if not term.matches_nothing]
    if any(term.required(labels.CLASS) for term in terms):
        # The autoscaler recognises a class only where the Pod gives exactly one.
        named = [term.only(labels.CLASS) for term in terms]
        if named[0] and all(name and name.value == named[0].value for name in named):
            return _named(named[0].value, named[0].node, ChosenBy.POD, scope)
        return _NO_CLASS
    if workload.is_partial:
        return _NO_CLASS
    if scope.is_broken(["Namespace"], workload.namespace):
        return _UNKNOWN_CLASS
    namespaces = scope.nearest(Namespace, ("namespace", workload.namespace))
    defaults = [namespace.default_classes(workload.is_daemon) for namespace in namespaces]
    if any(defaults):
        names = {node.text for nodes in defaults for node in nodes}
        name = names.pop() if len(names) == 1 and all(defaults) else None
        return _named(name, defaults[0][0], ChosenBy.NAMESPACE, scope) if name else _UNKNOWN_CLASS
    return _cluster_default(workload, scope)


def _named(name: str, node: Node, chosen_by: ChosenBy, scope: Scope) -> ClassChoices:
    choice = ClassChoice(name, node, chosen_by)
    if builtin := scope.catalog.builtin_classes.get(name):
        return ClassChoices((choice._replace(builtin=Stated(builtin, node)),))
    if scope.is_broken(["ComputeClass"], name):
        return ClassChoices((choice,), is_known=False)
    found = scope.nearest(ComputeClass, ("class", name))
    if not found or any(definition.home.manifest.partial for definition in found):
        return ClassChoices((choice,), is_known=not found and not scope.may_hide(["ComputeClass"], name))
    different = distinct(found) if len(found) > 1 else found
    return ClassChoices(tuple(choice._replace(definition=definition) for definition in different))


def _cluster_default(workload: Workload, scope: Scope) -> ClassChoices:
    if scope.is_broken(["ComputeClass"], DEFAULT_CLASS):
        return _UNKNOWN_CLASS
    found = scope.nearest(ComputeClass, ("class", DEFAULT_CLASS), scope.is_governed_by)
    if not found or workload.is_daemon or workload.gpus.is_possible or workload.tpus.is_possible:
        return _NO_CLASS
    # The default class only steers new nodes; a Pod that picks its own nodes gets those.
    if any(r.key in labels.CLASS_OWNED or r.key in (labels.NODE_POOL, labels.TPU) for r in workload.requirements):
        return _NO_CLASS
    choices = (ClassChoice(DEFAULT_CLASS, d.name_node, ChosenBy.CLUSTER, definition=d) for d in distinct(found))
    return ClassChoices(tuple(choices))
