"""Replacements: one object's value copied into others."""

import re
from collections.abc import Sequence
from functools import partial

from zonewarden.manifests.node import MISSING, Node
from zonewarden.render.kustomize.drafts import Draft
from zonewarden.render.kustomize.patching import edited, found_at
from zonewarden.render.nodes import Unknown, placed, string

_STEP = re.compile(r"\[[^\]]*\]|(?:\\\.|[^.])+")
_LONGEST_VALUE = 2**16
_NAME = ["metadata", "name"]


def source_value(replacement: Node, drafts: Sequence[Draft]) -> Node:
    """An `Unknown` where its file is not there or it is secret, and MISSING where nothing explains its absence."""
    if replacement["sourceValue"]:
        return replacement["sourceValue"]
    source = replacement["source"]
    steps = field_steps(source["fieldPath"]) or _NAME
    draft = next((draft for draft in drafts if source and draft.fits(source) and not draft.phantom), None)
    if draft is None:
        return MISSING
    value = found_at(draft.root, steps)
    if value is MISSING and (draft.lacking or draft.kind == "Secret"):
        return unknown_value(replacement, draft.lacking)
    delimiter, index = string(source["options"]["delimiter"]), source["options"]["index"].integer or 0
    if not delimiter or not value or isinstance(value, Unknown):
        return value
    parts = string(value).split(delimiter)
    if 0 <= index < len(parts):
        return placed(parts[index], value)
    return placed(value.value, value, Unknown) if value.is_placeholder else MISSING


def unknown_value(replacement: Node, place: Node = MISSING) -> Node:
    name = (field_steps(replacement["source"]["fieldPath"]) or _NAME)[-1].strip("[]")
    return placed(f"${{{name}}}", place or replacement["source"] or replacement, Unknown)


def replace(replacement: Node, value: Node, drafts: Sequence[Draft]) -> None:
    for target in replacement["targets"].elements:
        options = target["options"]
        for draft in drafts:
            if draft.fits(target["select"]) and not any(draft.fits(other) for other in target["reject"].elements):
                for path in target["fieldPaths"].elements or [placed("metadata.name", target)]:
                    steps = field_steps(path)
                    change = partial(_replaced, value=value, options=options, is_name=steps == _NAME)
                    if steps:
                        draft.become(edited(draft.root, steps, change, path if options["create"].flag else MISSING))


def field_steps(path: Node) -> list[str]:
    return [step.replace("\\.", ".") for step in _STEP.findall(string(path))][:100]


def _replaced(old: Node, value: Node, options: Node, is_name: bool) -> Node:
    new, kind = value.value, type(value)
    if delimiter := string(options["delimiter"]):
        parts, index = string(old).split(delimiter), options["index"].integer or 0
        parts[max(index, 0) : max(index + 1, 0)] = [string(value)]
        new, kind = delimiter.join(parts)[:_LONGEST_VALUE], Unknown if isinstance(old, Unknown) else kind
    elif type(old.value) is str and string(value):
        new = string(value)
    elif type(old.value) in (int, bool):  # The target keeps its type.
        text = string(value)
        new = int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else {"true": True, "false": False}.get(text, new)
    # An object is found by the line of its name, so that stays in the object's own file.
    return placed(new, old if is_name else value, kind)
