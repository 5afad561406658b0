"""A fast way through the plain block style that most manifests are written in.

libyaml costs a Python object for every event; a regular expression over each line costs far less. This reader gives
up at anything but one key, item or one-line value to a line, and never reports an error. A property test holds its
nodes equal to the builder's.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from zonewarden.parse.node import Node, Value
from zonewarden.parse.yaml.documents import MAX_DEPTH
from zonewarden.parse.yaml.pruning import PLACEMENT_FIELDS, PRUNED, FieldMask
from zonewarden.parse.yaml.scalars import WORDS, as_written, resolve, resolve_key

_QUOTED = r"""  "[ !#-\[\]-~]*+"  |  '[ -&(-~]*+'  """
_FLOW_ITEM = rf"{_QUOTED} | \w[\w./-]*+"
# `(?: x | )` is a faster `(?: x )?`. Each repeat of a group takes memory, so a line with very many is left to libyaml.
_LINE = re.compile(
    rf"""
    ([ ]*+) (?: (-[ ]++) | )
    (?: ([\w$./][\w$./@+-]{{0,400}}+) (:[ ]++|:$) | )
    (?: ( (?:[\w$./(<=+~^]|-(?=[!-~])) [!-9;-~]*+
            (?: $ | (?> (?: (?: :(?=[!-~]) | [ ]++(?=[!"$-~]) ) [!-9;-~]*+ ){{0,5000}} ) ) )
      | ( {_QUOTED} | \{{\}} | \[ [ ]*+ (?: (?:{_FLOW_ITEM}) (?:,[ ]*+(?:{_FLOW_ITEM})){{0,5000}} [ ]*+ | ) \] )
      | )
    [ ]*+ (?: (?<![!-~])\#[ -~]*+ | )
    """,
    re.VERBOSE | re.ASCII,
)
_LONGEST_CACHED_LINE = 500
_FLOW_ITEMS = re.compile(_FLOW_ITEM, re.VERBOSE | re.ASCII)
# Any other key means its own text, so two are the same only if they are spelt alike.
_SPECIAL_KEY = "|".join(sorted({*filter(str.isalpha, WORDS), *PLACEMENT_FIELDS}))
_KEY = rf"(?!(?:{_SPECIAL_KEY}):) [A-Za-z][\w./-]{{0,400}}+"
_VALUE = rf"(?: {_QUOTED} | [\w$./][\w$./@=+-]*+ ) \n"
# These are one-line entries, or items with up to two of them, followed by the indentation of the next line.
_FLAT_BLOCK = re.compile(
    rf"""
    (?=(?P<indent>[ ]*+))
    (?: (?P<mapping> (?> (?: (?P=indent) {_KEY}:[ ] {_VALUE} ){{1,5000}} ) )
      | (?> (?: (?P=indent) -[ ]
                (?: (?P<key>{_KEY}):[ ] {_VALUE} (?: (?P=indent)[ ][ ] (?!(?P=key):) {_KEY}:[ ] {_VALUE} | )
                  | {_VALUE} )
            ){{1,5000}} ) )
    (?= (?P<next>[ ]*+) (?P<dash>-|) )
    """,
    re.VERBOSE | re.ASCII,
)
_KEYS = re.compile(r"([^:]*+).*+\n")


def read_block_style(path: str, text: str, line: int, field_mask: FieldMask, verbatim: bool = False) -> Node | None:
    """Returns the mapping in `text`, which starts at `line`. None leaves the text to libyaml."""
    scalar = as_written if verbatim else resolve
    # The open collection, its indentation and its mask; those around it; the key, if any, that has no value yet.
    collection: Any = {}
    margin = 0
    outer: list[tuple[Any, int, FieldMask]] = []
    waiting: Node | None = None
    waiting_mask: FieldMask | None = None
    root = Node(collection, path, 0, 1)
    line = line_before = line - 1
    lines = text.split("\n")
    # The first `measured` lines end at `offset`.
    remaining, measured, offset = iter(lines), 0, 0
    is_cached = not verbatim and max(map(len, lines)) <= _LONGEST_CACHED_LINE
    for parts in map(_cached_line if is_cached else partial(_read_line, verbatim=verbatim), remaining):
        line += 1
        if not parts:
            if parts is None:
                return None
            continue
        indent, dash, name, value, column, length, marked = parts
        if waiting_mask:
            if indent > margin or (dash and indent == margin):
                outer.append((collection, margin, field_mask))
                if len(outer) >= MAX_DEPTH - 2:
                    return None
                collection, margin, field_mask = [] if dash else {}, indent, waiting_mask
                if waiting is not None:
                    waiting.value = collection.copy() if field_mask is PRUNED else collection
                    waiting.line, waiting.column = line, indent + 1
            waiting = waiting_mask = None
        while indent < margin or (not dash and type(collection) is list):
            collection, margin, field_mask = outer.pop()
        if indent != margin:
            return None
        if dash:
            if type(collection) is not list or not (length or name is not None):
                return None
            indent += dash
            if name is None:
                if field_mask is not PRUNED:
                    item = _in_brackets(path, line, column, marked, field_mask, scalar) if marked else None
                    collection.append(Node(value, path, line, column, length) if item is None else item)
                continue
            outer.append((collection, margin, field_mask))
            items, collection, margin = collection, {}, indent
            if field_mask is not PRUNED:
                items.append(Node(collection, path, line, indent + 1))
        if name in collection:
            return None
        if field_mask is PRUNED:
            if name in PLACEMENT_FIELDS:
                return None
            collection[name] = None
            if not length:
                waiting_mask = PRUNED
            continue
        if marked:
            node = _in_brackets(path, line, column, marked, field_mask.named.get(name, field_mask.other), scalar)
            node.key_line, node.key_column = line, indent + 1
        elif length:
            node = Node(value, path, line, column, length, line, indent + 1)
        else:
            node = waiting = Node(None, path, line, column, 1, line, indent + 1)
            waiting_mask = field_mask.named.get(name, field_mask.other)
            if waiting_mask is PRUNED and len(outer) < MAX_DEPTH - 4:
                read = line - line_before
                measured, offset = read, offset + sum(map(len, lines[measured:read])) + read - measured
                if count := _pass_over(text, offset, margin, node):
                    next(islice(remaining, count, count), None)
                    line += count
                    waiting = waiting_mask = None
        collection[name] = node
    if not root.fields:
        return None
    root.line = next(iter(root.fields.values())).key_line
    return root


def _pass_over(text: str, offset: int, margin: int, node: Node) -> int:
    """Gives a pruned key its empty value, if one pattern shows that value to be sound. Returns its number of lines.

    A ConfigMap's `data` and a container's `env` are most of the lines of many manifests.
    """
    found = _FLAT_BLOCK.match(text, offset)
    if found is None:
        return 0
    indent, following, mapping = len(found["indent"]), len(found["next"]), found["mapping"]
    is_whole = following < margin or (following == margin and not found["dash"])
    count = found[0].count("\n")
    if not is_whole or indent < margin + bool(mapping) or (mapping and len({*_KEYS.findall(mapping)}) < count):
        return 0
    node.value, node.line, node.column = {} if mapping else [], node.line + 1, indent + 1
    return count


def _read_line(text: str, verbatim: bool = False) -> tuple[Any, ...] | None:
    """Returns the indentation, the dash's width, the key, and the value with its column and length.

    The last item is the text of a value in brackets. A blank line gives nothing, and one that is not simple gives None.
    """
    found = _LINE.fullmatch(text)
    if found is None:
        return None
    spaces, dash, key, _, plain, marked = found.groups("")
    if not key and not dash:
        return None if plain or marked else ()
    name = (key if verbatim else resolve_key(key)) if key else None
    column = found.start(5 if plain else 6) + 1 if plain or marked else found.end(3) + 2
    if plain:
        return len(spaces), len(dash), name, as_written(plain) if verbatim else resolve(plain), column, len(plain), ""
    is_quoted = marked.startswith(('"', "'"))
    value = marked[1:-1] if is_quoted else None
    return len(spaces), len(dash), name, value, column, len(marked), "" if is_quoted else marked


# Most lines of a manifest stand in many others too.
_cached_line = lru_cache(maxsize=8192)(_read_line)


def _in_brackets(
    path: str, line: int, column: int, text: str, field_mask: FieldMask, scalar: Callable[[str], Value]
) -> Node:
    """Reads `{}` or a list in brackets."""
    if text == "{}":
        return Node({}, path, line, column)
    items = []
    for found in () if field_mask is PRUNED else _FLOW_ITEMS.finditer(text):
        item = found[0]
        value = item[1:-1] if item[0] in "\"'" else scalar(item)
        items.append(Node(value, path, line, column + found.start(), len(item)))
    return Node(items, path, line, column)
