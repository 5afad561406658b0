"""Converts tree-sitter's tree into our own syntax. This is the only module that knows the library."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Self

import tree_sitter
import tree_sitter_hcl
from tree_sitter import Node

from zonewarden.core.finding import Location
from zonewarden.parse.hcl.syntax import (
    MAX_NESTING,
    Attribute,
    Block,
    Call,
    Conditional,
    Expression,
    For,
    HclError,
    Join,
    Literal,
    Object,
    Operation,
    Splat,
    Step,
    Template,
    Text,
    Traversal,
    Tuple,
    Variable,
)

MAX_FILE_BYTES = 2 * 2**20

_WEAKEST_FIRST = ("||", "&&", "== !=", "< > <= >=", "+ -", "* / %")
_PRECEDENCE = {symbol: rank for rank, symbols in enumerate(_WEAKEST_FIRST, 1) for symbol in symbols.split()}
_OPERATIONS = ("operation", "binary_operation", "unary_operation", "conditional")
_WRAPPERS = ("literal_value", "collection_value", "template_expr", "for_expr")
_TERMS = frozenset({*_WRAPPERS, "variable_expr", "function_call"})
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U(000[0-9A-Fa-f]{5}|0010[0-9A-Fa-f]{4})|(.))|([$%])\4\{", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_EXPONENT = re.compile(rb"\d(?<![\w.]\d)\d*[eE][+-]?\d+\b")
_COMPLETE = ("attribute", "block", "body", "block_start", "object_start", "object_elem")
_END_MARK = "ZONEWARDEN_END_OF_TEMPLATE"


def parse_file(path: str, text: str, first_line: int = 1) -> Block:
    """Raises `HclError`."""
    converter = _Converter(path, text + "\n", first_line)
    body = next((child for child in converter.root.children if child.type != "comment"), None)
    if body is not None and body.type != "body":
        raise HclError("an attribute or a block was expected", converter.place(body).line)
    return converter.block("", (), body, Location(path, first_line))


def parse_expression(text: str, place: Location) -> Expression:
    return _only_expression(parse_file(place.path, f"x = {text}", place.line), place)


def parse_template(text: str, place: Location) -> Expression:
    """Parses the whole text as a template, as `templatefile` does. Raises `HclError`."""
    # The grammar has no entry point for templates, so the text is put in a heredoc, whose last line end is dropped.
    heredoc = _only_expression(parse_file(place.path, f"x = <<{_END_MARK}\n{text}\n{_END_MARK}", place.line - 1), place)
    if not isinstance(heredoc, Template) or not heredoc.parts or not isinstance(last := heredoc.parts[-1], Text):
        return heredoc
    rest = last.text.removesuffix("\n")
    parts = (*heredoc.parts[:-1], *([Text(rest, last.place)] if rest else []))
    return parts[0] if len(parts) == 1 else Template(parts, place)


def _only_expression(file: Block, place: Location) -> Expression:
    if len(file.attributes) != 1 or file.blocks:
        raise HclError("one expression was expected", place.line)
    return file.attributes["x"].expression


@cache
def _language() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_hcl.language())


def _children(node: Node) -> list[Node]:
    return [child for child in node.children if child.type != "comment"]


def _of_type(node: Node, wanted: str) -> list[Node]:
    return [child for child in node.children if child.type == wanted]


class _Converter:
    def __init__(self, path: str, text: str, first_line: int) -> None:
        self._path = path
        self._first_line = first_line
        self._source = source = text.encode(errors="replace")
        if len(source) > MAX_FILE_BYTES:
            raise HclError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB", max(first_line, 1))
        self._line_starts = [0, *(found.end() for found in re.finditer(b"\n", source))]
        self._is_ascii = source.isascii()
        self._depth = 0
        # The grammar refuses `1e3`, so it is shown digits instead. All text is read from the original.
        shown = _EXPONENT.sub(lambda found: b"0" * len(found[0]), source)
        self.root = tree_sitter.Parser(_language()).parse(shown).root_node
        if self.root.has_error:
            raise self._first_error()

    def _first_error(self) -> HclError:
        """The message quotes nothing, because the line may hold a secret."""
        node = self.root
        while broken := next((child for child in node.children if child.has_error), None):
            # Where a token is missing, the line is that of what it should have closed.
            if broken.start_byte == broken.end_byte:
                return HclError("something that starts on this line is incomplete", max(1, self.place(node).line))
            node = broken
        # An error node may start with much that did parse. The mistake is in the statement that was left open.
        done = max((n + 1 for n, child in enumerate(node.children) if child.type in _COMPLETE), default=0)
        culprit = node.children[min(done, node.child_count - 1)] if node.children else node
        return HclError("this is not valid HCL", max(1, self.place(culprit).line))

    @cached_property
    def _continuation_bytes(self) -> list[int]:
        return [found.end() for found in re.finditer(b"[\x80-\xbf]", self._source)]

    def _width(self, start: int, end: int) -> int:
        """The library counts bytes, and a location counts characters."""
        if self._is_ascii:
            return end - start
        return end - start - bisect_right(self._continuation_bytes, end) + bisect_right(self._continuation_bytes, start)

    def _span(self, start: int, end: int) -> Location:
        starts = self._line_starts
        row = bisect_right(starts, start)
        if row < len(starts) and end >= starts[row]:
            end = starts[row] - 1
        column = self._width(starts[row - 1], start) + 1
        return Location(self._path, row + self._first_line - 1, column, max(1, self._width(start, end)))

    def place(self, node: Node) -> Location:
        return self._span(node.start_byte, node.end_byte)

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _nested(self, node: Node) -> Self:
        """Goes one level deeper for the length of a `with` block. `contextmanager` would take a tenth of a parse."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise HclError(f"it nests deeper than the limit of {MAX_NESTING} levels", self.place(node).line)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._depth -= 1

    def block(self, block_type: str, labels: tuple[str, ...], body: Node | None, place: Location) -> Block:
        attributes: dict[str, Attribute] = {}
        blocks = []
        for node in _children(body) if body else ():
            first, *rest = _children(node)
            name = self._text(first)
            if node.type == "attribute":
                if name in attributes:
                    raise HclError(f"`{name}` is set twice", self.place(first).line)
                attributes[name] = Attribute(self._expression(rest[-1]), self.place(first))
                continue
            named = [child for child in rest if child.type in ("string_lit", "identifier")]
            header = self._span(first.start_byte, (named[-1] if named else first).end_byte)
            with self._nested(node):
                inner = next(iter(_of_type(node, "body")), None)
                blocks.append(self.block(name, tuple(self._text(label).strip('"') for label in named), inner, header))
        return Block(block_type, labels, attributes, tuple(blocks), place)

    def _expression(self, node: Node) -> Expression:
        """The grammar groups chained conditionals to the left, and puts `.name` beside its operand.

        Its grouping is therefore dropped, and the operators are grouped again.
        """
        waiting = _children(node)[::-1]
        if len(waiting) == 1 and waiting[0].type in _TERMS:
            # Most expressions have no operator.
            with self._nested(waiting[0]):
                return self._term(waiting[0])
        tokens: deque[Node] = deque()
        while waiting:
            token = waiting.pop()
            if token.type in _OPERATIONS or (
                token.type == "expression"
                and not (tokens and waiting and tokens[-1].type == "(" and waiting[-1].type == ")")
            ):
                waiting += _children(token)[::-1]
            else:
                tokens.append(token)
        return self._conditional(tokens)

    def _conditional(self, tokens: deque[Node]) -> Expression:
        with self._nested(tokens[0]):
            condition = self._binary(tokens, 1)
            if not tokens or tokens[0].type != "?":
                return condition
            tokens.popleft()
            if_true = self._conditional(tokens)
            tokens.popleft()
            return Conditional(condition, if_true, self._conditional(tokens), condition.place)

    def _binary(self, tokens: deque[Node], weakest: int) -> Expression:
        left = self._operand(tokens)
        while tokens and (precedence := _PRECEDENCE.get(tokens[0].type, 0)) >= weakest:
            operator = tokens.popleft().type
            left = Operation(operator, (left, self._binary(tokens, precedence + 1)), left.place)
        return left

    def _operand(self, tokens: deque[Node]) -> Expression:
        first = last = tokens.popleft()
        if first.type in ("-", "!"):
            with self._nested(first):
                return Operation(first.type, (self._operand(tokens),), self.place(first))
        if first.type == "(":
            target = self._expression(tokens.popleft())
            tokens.popleft()
        else:
            target = self._term(first)
        suffixes = []
        while tokens and tokens[0].type in ("get_attr", "index", "splat"):
            suffixes.append(last := tokens.popleft())
        if not suffixes:
            return target
        return Traversal(target, self._steps(suffixes), self._span(first.start_byte, last.end_byte))

    def _steps(self, suffixes: list[Node]) -> tuple[Step, ...]:
        steps: list[Step] = []
        for position, node in enumerate(suffixes):
            inner = _children(node)[-1]
            if node.type == "get_attr":
                steps.append(self._text(inner))
            elif inner.type == "legacy_index":
                steps.append(Literal(_number(self._text(inner).lstrip(". \t\n")), self.place(inner)))
            elif inner.type == "new_index":
                steps.append(self._expression(_of_type(inner, "expression")[0]))
            else:
                # `[*]` applies all that follows to each element, and `.*` only the names that follow.
                following = [*_children(inner)[1:], *suffixes[position + 1 :]]
                ends = (n for n, step in enumerate(following) if step.type == "splat" or self._text(step)[0] == "[")
                end = next(ends, len(following)) if inner.type == "attr_splat" else len(following)
                with self._nested(node):
                    return (*steps, Splat(self._steps(following[:end])), *self._steps(following[end:]))
        return tuple(steps)

    def _term(self, node: Node) -> Expression:
        if node.type in _WRAPPERS:
            node = _children(node)[0]
        place = self.place(node)
        match node.type:
            case "variable_expr":
                return Variable(self._text(node), place)
            case "numeric_lit":
                return Literal(_number(self._text(node)), place)
            case "bool_lit" | "null_lit":
                return Literal({"true": True, "false": False}.get(self._text(node)), place)
            case "string_lit":
                if "\n" in self._text(node).strip():
                    raise HclError("a quotation mark is missing", place.line)
                return Literal(_unescaped(self._text(node).strip()[1:-1]), place)
            case "quoted_template" | "heredoc_template":
                return self._template(node)
            case "tuple":
                return Tuple(tuple(map(self._expression, _of_type(node, "expression"))), place)
            case "object":
                return Object(tuple(map(self._entry, _of_type(node, "object_elem"))), place)
            case "function_call":
                given = [child for arguments in _of_type(node, "function_arguments") for child in arguments.children]
                arguments = tuple(self._expression(child) for child in given if child.type == "expression")
                expands = any(child.type == "ellipsis" for child in given)
                return Call(self._text(node.children[0]), arguments, expands, place)
        *key, value = map(self._expression, _of_type(node, "expression"))
        filters = [self._expression(_children(child)[-1]) for child in _of_type(node, "for_cond")]
        names, collection = self._loop(_of_type(node, "for_intro")[0])
        groups = bool(_of_type(node, "ellipsis"))
        return For(names, collection, key[0] if key else None, value, filters[0] if filters else None, groups, place)

    def _loop(self, intro: Node) -> tuple[tuple[str, ...], Expression]:
        return tuple(map(self._text, _of_type(intro, "identifier"))), self._expression(_of_type(intro, "expression")[0])

    def _entry(self, node: Node) -> tuple[Expression, Expression]:
        written_key, value = _of_type(node, "expression")
        key = self._expression(written_key)
        is_bare_name = isinstance(key, Variable) and written_key.children[0].type != "("
        return Literal(self._text(written_key), key.place) if is_bare_name else key, self._expression(value)

    def _template(self, node: Node) -> Expression:
        """The grammar drops the spaces at a literal's edges, so text is taken from between the markers."""
        markers = list(_markers(node))
        is_quoted = node.type == "quoted_template"
        start, end = node.children[0].end_byte, node.children[-1].end_byte - 1
        if not is_quoted:
            start = self._source.index(b"\n", node.children[1].end_byte) + 1
            end = max(start, self._source.rindex(b"\n", 0, node.children[-1].end_byte) + 1)
        starts = [start, *(marker.end_byte for marker in markers)]
        # A marker's first token may take in the spaces before it.
        ends = [*(marker.children[0].end_byte - 2 for marker in markers), end]
        spans = list(zip(starts, ends, strict=True))
        margin = self._margin(spans) if self._text(node.children[0]).strip() == "<<-" else 0
        strips = [_strip_markers(marker) for marker in markers]
        tokens: deque[Expression | Node] = deque()
        for position, (begin, stop) in enumerate(spans):
            strips_start = position > 0 and strips[position - 1][1]
            strips_end = position < len(markers) and strips[position][0]
            tokens += self._literals(begin, stop, is_quoted, margin, strips_start, strips_end)
            tokens += markers[position : position + 1]
        template = self._directives(tokens, self.place(node))
        # A lone interpolation keeps its type.
        is_lone = len(markers) == len(template.parts) == 1 and all(begin >= stop for begin, stop in spans)
        return template.parts[0] if is_lone else template

    def _margin(self, spans: list[tuple[int, int]]) -> int:
        """Returns the indentation that `<<-` removes, which is that of the least indented line."""
        text = b"x".join(self._source[start:end] for start, end in spans)
        return min((len(line) - len(line.lstrip()) for line in text.split(b"\n") if line.strip()), default=0)

    def _literals(
        self, start: int, end: int, is_quoted: bool, margin: int, strips_start: bool, strips_end: bool
    ) -> Iterator[Expression]:
        lines = self._source[start:end].splitlines(keepends=True)
        for position, line in enumerate(lines):
            begin, start = start, start + len(line)
            kept = line[margin:] if line.strip() or not line.endswith(b"\n") else line
            kept = kept if self._source[begin - 1 : begin] == b"\n" else line
            # A `~` strips no further than the neighbouring line, as in Terraform.
            kept = kept.lstrip() if strips_start and position == 0 else kept
            place = self._span(start - len(kept), start)
            text = (kept.rstrip() if strips_end and position == len(lines) - 1 else kept).decode(errors="replace")
            if text and is_quoted:
                yield Literal(_unescaped(text), place)
            elif text:
                yield Text(text.replace("$${", "${").replace("%%{", "%{"), place)

    def _directives(self, tokens: deque[Expression | Node], place: Location) -> Template:
        """Takes tokens up to the end of the enclosing directive, which it leaves."""
        parts: list[Expression] = []
        while tokens:
            token = tokens[0]
            if isinstance(token, Node) and token.type in ("template_else_intro", "template_if_end", "template_for_end"):
                break
            tokens.popleft()
            if not isinstance(token, Node):
                parts.append(token)
            elif token.type == "template_interpolation":
                if not (inner := _of_type(token, "expression")):
                    raise HclError("an interpolation is empty", self.place(token).line)
                parts.append(self._expression(inner[0]))
            else:
                with self._nested(token):
                    parts.append(self._directive(token, tokens))
        return Template(tuple(parts), place)

    def _directive(self, intro: Node, tokens: deque[Expression | Node]) -> Expression:
        place = self.place(intro)
        names, subject = self._loop(intro)
        body, otherwise = self._directives(tokens, place), Template((), place)
        if isinstance(closing := tokens.popleft(), Node) and closing.type == "template_else_intro":
            otherwise = self._directives(tokens, place)
            tokens.popleft()
        if intro.type == "template_if_intro":
            return Conditional(subject, body, otherwise, place)
        return Join(For(names, subject, None, body, None, False, place), place)


def _markers(template: Node) -> Iterator[Node]:
    """Yields each `${…}` and `%{…}` of a template in order."""
    waiting = template.children[::-1]
    while waiting:
        node = waiting.pop()
        if node.type in ("template_directive", "template_if", "template_for"):
            waiting += node.children[::-1]
        elif node.type.startswith("template_") and node.type != "template_literal":
            yield node


def _strip_markers(marker: Node) -> tuple[bool, bool]:
    inner = _children(marker)
    return inner[1].type == "strip_marker", inner[-2].type == "strip_marker"


def _number(text: str) -> int | float:
    if text.isdigit() and len(text) < 40:
        return int(text)
    return float.fromhex(text[:40]) if text.startswith("0x") else float(text)


def _unescaped(text: str) -> str:
    def meaning(found: re.Match[str]) -> str:
        if code := found[1] or found[2]:
            return chr(int(code, 16)).encode(errors="replace").decode()
        return found[4] + "{" if found[4] else _ESCAPED.get(found[3], found[0])

    return _ESCAPE.sub(meaning, text)
