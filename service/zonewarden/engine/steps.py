"""The difference between two states of the watched fields."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from zonewarden.core.evaluation import FieldStep, WatchedField


def field_steps(steps: Mapping[str, tuple[WatchedField | None, WatchedField | None]]) -> Iterator[FieldStep]:
    """From each key's value before and after. An object that left one unit and came to another has moved."""
    gone: dict[tuple[object, ...], list[WatchedField]] = defaultdict(list)
    come: dict[tuple[object, ...], list[WatchedField]] = defaultdict(list)
    for _, (before, after) in sorted(steps.items()):
        if before and after:
            yield FieldStep(before, after)
        elif side := before or after:
            (gone if before else come)[side.cluster, side.resource.identity, side.rule, side.field].append(side)
    for identity in dict.fromkeys([*gone, *come]):
        old, new = gone[identity], come[identity]
        # Namesakes that move together cannot be told apart, unless each kept its value.
        by_value = [sorted(side, key=lambda field: (field.value or "", field.key)) for side in (old, new)]
        if len(old) == len(new) and (len(old) == 1 or [f.value for f in by_value[0]] == [f.value for f in by_value[1]]):
            yield from map(FieldStep, *by_value)
        else:
            yield from (FieldStep(field, None) for field in old)
            yield from (FieldStep(None, field) for field in new)
