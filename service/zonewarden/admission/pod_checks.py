"""Placement fields of a Pod that need or exclude each other."""

from collections.abc import Iterator

from zonewarden.admission.field import Check, Fault, Field
from zonewarden.core.text import counted


def _operands(expression: Field) -> Iterator[Fault]:
    operator, values = expression["operator"], expression["values"]
    count = len(values.node.elements) if values.value else 0
    if operator.value in ("In", "NotIn") and not count:
        instead = "Exists" if operator.value == "In" else "DoesNotExist"
        fix = f"list the values, or use {instead} to test only whether the label is there"
        yield Fault(values or operator, f"the operator {operator.value} has no values", "needs values", fix)
    elif operator.value in ("Exists", "DoesNotExist") and count:
        instead = "In" if operator.value == "Exists" else "NotIn"
        problem = f"the operator {operator.value} has values and takes none"
        fix = f"remove the values, or use {instead} to compare with them"
        yield Fault(values, problem, "not allowed", fix, (operator.label("takes no values"),))
    elif operator.value in ("Gt", "Lt") and count != 1:
        problem = f"the operator {operator.value} has {counted(count, 'value')} and takes exactly one"
        yield Fault(values or operator, problem, "needs one value", 'give one number in quotes, as in ["4"]')


def _toleration_operator(toleration: Field) -> Iterator[Fault]:
    operator = toleration["operator"]
    if operator.value != "Exists" and not toleration["key"].value:
        fix = "add the taint's key, or use `operator: Exists` to tolerate every key"
        yield Fault(operator, "a toleration has no key and its operator is not Exists", "needs a key", fix)
    elif operator.value == "Exists" and (value := toleration["value"]).value:
        problem = "a toleration has a value and its operator is Exists, which takes none"
        fix = "remove the value, or use `operator: Equal`"
        yield Fault(value, problem, "not allowed with Exists", fix, (operator.label("matches any value"),))


def _toleration_seconds(toleration: Field) -> Iterator[Fault]:
    if (seconds := toleration["tolerationSeconds"]) and toleration["effect"].value != "NoExecute":
        problem = "a toleration has tolerationSeconds and its effect is not NoExecute"
        yield Fault(seconds, problem, "only for NoExecute", "remove it, or set `effect: NoExecute`")


def _min_domains(spread: Field) -> Iterator[Fault]:
    if (least := spread["minDomains"]) and (action := spread["whenUnsatisfiable"]).value == "ScheduleAnyway":
        problem = "a spread constraint has minDomains with ScheduleAnyway"
        fix = "remove minDomains, or use DoNotSchedule"
        yield Fault(least, problem, "only for DoNotSchedule", fix, (action.label("only ranks nodes"),))


def _repeated_spread(spread: Field) -> Iterator[Fault]:
    key, action = spread["topologyKey"], spread["whenUnsatisfiable"]
    for earlier in spread.parent or ():
        if earlier is spread:
            return
        if earlier["topologyKey"].text == key.text and earlier["whenUnsatisfiable"].value == action.value:
            problem = f"two spread constraints have the key {key.text} and {action.value}"
            fix = "merge them, or give one another topologyKey or whenUnsatisfiable"
            yield Fault(key, problem, "the second", fix, (earlier["topologyKey"].label("the first"),))


def _label_keys_need_selector(term: Field) -> Iterator[Fault]:
    for keys in (term["matchLabelKeys"], term["mismatchLabelKeys"]):
        if keys.value and not term["labelSelector"]:
            problem = f"{keys.name} narrows a labelSelector, and there is none"
            yield Fault(keys, problem, "needs labelSelector", "add a labelSelector for the Pods that are meant")
            return


def _label_keys_once(term: Field) -> Iterator[Fault]:
    selector = term["labelSelector"]
    for key in term["matchLabelKeys"]:
        if any(other.text == key.text for other in term["mismatchLabelKeys"]):
            problem = f"{key.text} is in both matchLabelKeys and mismatchLabelKeys"
            yield Fault(key, problem, "in both lists", "remove it from one of them")
        uses = sum(expression["key"].text == key.text for expression in selector["matchExpressions"])
        uses += key.text in selector["matchLabels"].node
        # A Pod's own label joins the selector before the server looks for a key that is there twice.
        if key.text in term.top.node.at("metadata", "labels"):
            uses += sum(other.text == key.text for other in term["matchLabelKeys"])
        if uses > 1:
            problem = f"{key.text} is in matchLabelKeys and already in the selector"
            yield Fault(key, problem, "selected twice", "name it once, in matchLabelKeys or in the labelSelector")


CHECKS: dict[str, tuple[Check, ...]] = {
    "RequiredExpression": (_operands,),
    "PreferredExpression": (_operands,),
    "LabelExpression": (_operands,),
    "Toleration": (_toleration_operator, _toleration_seconds),
    "Spread": (_min_domains, _repeated_spread, _label_keys_need_selector, _label_keys_once),
    "PodTerm": (_label_keys_need_selector, _label_keys_once),
}
