"""Walks a value beside its schema, then runs the checks that span several fields."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from zonewarden.model.entity import Entity
from zonewarden.parse.node import MISSING, Value
from zonewarden.parse.placeholders import is_marked_placeholder, is_placeholder
from zonewarden.rules.rule import Diagnostic, Diagnostics, field_subject
from zonewarden.rules.schema.definitions import Schema
from zonewarden.rules.schema.field import ANY, Check, Fault, Field, Rejection, UnknownValueError
from zonewarden.rules.schema.unknown_fields import explain_unknown_field
from zonewarden.rules.schema.values import example, key_fault, value_fault

_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/")
# Finding what an unknown key was meant to be is slow, and an object with this many faults is refused anyway.
_MOST_EXPLAINED = 100


class Api(NamedTuple):
    """How a server reads one kind of object."""

    schema: Schema
    # The key is the name of a record.
    checks: Mapping[str, Sequence[Check]]
    # These are the consequences of a fault, and of an unknown key.
    refusal: str
    unknown_key_refusal: str
    # A Go type reads a null in a list as "" or {}; a custom resource refuses it.
    null_is_empty: bool = False
    # Any value is taken at these paths, which have `[]` for any index.
    extra_fields: Collection[str] = ()
    # These records are written out in full even in a patch.
    atomic_records: Collection[str] = ()


class Validator:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._visited: list[Field] = []
        self._records: list[Field] = []
        # The key is the path, so that one field gets one rejection.
        self._rejections: dict[str, Rejection] = {}

    def rejections(self) -> Iterator[Rejection]:
        for record in self._records:
            for check in self._api.checks.get(record.schema.type, ()):
                with suppress(UnknownValueError):
                    for fault in check(record):
                        self.refuse(fault)
        # A field and its children refer to each other, and the collector is paused until the evaluation ends.
        for field in self._visited:
            field.children.clear()
        return iter(self._rejections.values())

    def refuse(self, fault: Fault) -> None:
        field = fault.field
        outcome = fault.outcome or (self._api.unknown_key_refusal if fault.is_unknown_key else self._api.refusal)
        location = field.node.key_label(fault.label) if fault.is_unknown_key else field.label(fault.label)
        rejection = Rejection(field.path, location, f"{fault.problem}, so {outcome}", fault.fix, fault.related)
        self._rejections.setdefault(field.path, rejection)

    def visit(self, field: Field, is_fragment: bool) -> None:
        """What a fragment does not show may be given elsewhere."""
        expected, value = field.schema, field.node.value
        if expected.type == "any":
            return
        self._visited.append(field)
        if value is None and self._api.null_is_empty:
            value = "" if expected.type == "string" else {}
        if fault := value_fault(self._api.schema, field, value):
            field.is_valid = False
            if not _is_placeholder(field, value):
                self.refuse(fault)
        elif isinstance(value, str):
            field.is_valid = not is_marked_placeholder(value)
        elif expected.type in self._api.schema.records:
            self._visit_record(field, is_fragment and expected.type not in self._api.atomic_records)
        elif expected.type == "map":
            self._visit_map(field)
        elif expected.item:
            for index, node in enumerate(field.node.elements):
                field.children[str(index)] = item = field.item(index, node, expected.item)
                self.visit(item, is_fragment)

    def _visit_map(self, field: Field) -> None:
        for key, node in field.node.fields.items():
            if key.startswith(_DIRECTIVES):
                continue
            entry = field.child(key, node, field.schema.item or ANY)
            fault = key_fault(entry, key, field.schema.format) if field.schema.format else None
            if fault and not is_placeholder(key) and (node or self._api.null_is_empty):
                self.refuse(fault)
            if node:
                field.children[key] = entry
                self.visit(entry, is_fragment=False)

    def _visit_record(self, record: Field, is_fragment: bool) -> None:
        known, written = self._api.schema.records[record.schema.type], record.node.fields
        self._records.append(record)
        record.is_complete = not is_fragment
        misindented_parents = self._visit_unknown_keys(record, [key for key in written if key not in known])
        for key, node in written.items():
            if node and key in known:
                record.children[key] = child = record.child(key, node, known[key])
                self.visit(child, is_fragment or key in misindented_parents)
                child.is_complete &= key not in misindented_parents
        for key, expected in known.items():
            if expected.required and record.is_complete and key not in record.children:
                self._refuse_missing(record, record.child(key, written.get(key, MISSING), expected))
                record.children[key] = lacking = record.child(key, MISSING, expected)
                lacking.is_valid = False

    def _visit_unknown_keys(self, record: Field, keys: list[str]) -> set[str]:
        """Returns the fields of the record that some unknown key belongs inside. Each of those is reported once."""
        misindented_parents: set[str] = set()
        for key in keys:
            unknown = record.child(key, record.node[key], ANY)
            if field_subject(unknown.path) in self._api.extra_fields:
                record.children[key] = unknown
                continue
            record.is_complete = False
            if key.startswith(_DIRECTIVES) or is_placeholder(key) or len(self._rejections) >= _MOST_EXPLAINED:
                continue
            fault, parent = explain_unknown_field(self._api.schema, record, key)
            if parent not in misindented_parents:
                self.refuse(fault)
            if parent:
                misindented_parents.add(parent)
        return misindented_parents

    def _refuse_missing(self, record: Field, lacking: Field) -> None:
        inner = self._api.schema.records.get(lacking.schema.type)
        needed = " and ".join(name for name, expected in (inner or {}).items() if expected.required)
        fix = f"add {lacking.name}: {f'a mapping with {needed}' if needed else example(lacking.schema)}"
        self.refuse(Fault(lacking, f"{record.name} has no {lacking.name}", f"needs {lacking.name}", fix))


def _is_placeholder(field: Field, value: Value) -> bool:
    """Where the values are fixed, a bare word such as NO_SCHEDULE means itself."""
    if not isinstance(value, str):
        return False
    expected = field.schema.innermost
    return is_marked_placeholder(value) if expected.values or expected.type == "boolean" else is_placeholder(value)


def diagnostics(entity: Entity, rejections: Iterable[Rejection]) -> Diagnostics:
    for field, location, message, fix, related in rejections:
        yield Diagnostic(f"{entity.resource}: {message}", fix, [location, *related], field_subject(field))
