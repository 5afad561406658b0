"""Generated input: nothing raises, the limits hold, and the shortcut agrees with libyaml."""

import os
import pickle
import random

import pytest

from zonewarden.core.text import printable
from zonewarden.core.tree import MAX_FILE_BYTES
from zonewarden.parse.excerpts import source_lines
from zonewarden.parse.manifest import read_file
from zonewarden.parse.yaml import fast_path
from zonewarden.parse.yaml.documents import MAX_DEPTH, MAX_DOCUMENTS, MAX_LINES, MAX_VALUES, Budget, Document
from zonewarden.parse.yaml.fast_path import read_block_style
from zonewarden.parse.yaml.libyaml import Builder
from zonewarden.parse.yaml.parser import YamlError, parse
from zonewarden.parse.yaml.pruning import UNPRUNED, field_mask_for

LONG = pytest.param(int(os.environ.get("FUZZ_ROUNDS", "3000")), marks=pytest.mark.slow)
quick_and_long = pytest.mark.parametrize("rounds", [400, LONG])
HEAD = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n"
KEYS = ["a", "b", "c", "d/e.f", "on", "true", "010", "spec", "containers", "env", "ports", "status", "nodeSelector"]
VALUES = [
    "x",
    "a b",
    "yes",
    "1.5",
    "-1",
    "~",
    "",
    "'q'",
    '"q #"',
    "[]",
    "{}",
    "[a, 'b,',1]",
    "a:b",
    "a#b",
    "x # note",
    "<a>",
]
SCRAPS = [
    *" \t\n:-#\"'[]{},&*!|>%@`?\\\x00\x85\ufeffé",
    *["\n---\n", "\n...\n", "\n----\n", ": ", "- ", "  ", "&a ", "*a", "<<: ", "{{ x }}", "${X}", "!!int ", "!%ff "],
    *["\\ud800", '"\\ud800"', "\n%YAML 1.1\n", "kind: Secret\n", "kind: List\nitems: ", "? ", "\r"],
]


def block(rng, indent=0):
    is_list, lines = indent and rng.random() < 0.4, []
    for key in rng.sample(KEYS, rng.randint(1, 3)):
        lead = " " * indent + (rng.choice(["- ", "-   "]) if is_list else "")
        if is_list and rng.random() < 0.3:
            lines.append(lead + rng.choice(VALUES))
        elif indent < 10 and rng.random() < 0.5:
            lines += [f"{lead}{key}:", *block(rng, len(lead) + rng.choice([0, 2, 2, 2, 2, 4]))]
        else:
            lines.append(f"{lead}{key}: {rng.choice(VALUES)}")
    return lines


def generated(seed):
    rng = random.Random(seed)
    text = HEAD + "\n".join(block(rng)) + rng.choice(["", "\n"])
    if rng.random() < 0.1:
        text = '{"apiVersion": "v1",\n\t"kind": "Pod", "metadata": {"name": "a\\ud83d\\ude00"}, "n": [1, {}]}\n' * 2
    for _ in range(rng.choice([0, 1, 1, 2, 6])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(SCRAPS) + text[at + rng.choice([0, 0, 1, 3]) :]
    return text


def described(node):
    value = node.value
    inner = [(key, described(child)) for key, child in node.fields.items()], [*map(described, node.elements)]
    place = node.line, node.column, node.length, node.key_line, node.key_column
    return place, type(value), inner if isinstance(value, dict | list) else value


@quick_and_long
def test_nothing_raises_and_every_line_exists(rounds):
    for seed in range(rounds):
        data = generated(seed).encode()
        file, lines = read_file("a.yaml", data), source_lines(data)
        assert file.objects or file.gaps or file.skipped, seed
        assert all(1 <= gap.line <= len(lines) for gap in file.gaps), seed
        assert all(broken.fix == printable(broken.fix) for broken in file.broken), seed


@quick_and_long
def test_the_fast_path_agrees_with_libyaml(rounds):
    taken = 0
    for seed in range(rounds):
        text = generated(seed)
        for field_mask, verbatim in ((UNPRUNED, False), (UNPRUNED, True), (field_mask_for(text), False)):
            if root := read_block_style("a.yaml", text, 3, field_mask, verbatim):
                taken += 1
                built, repeats = Builder("a.yaml", Document(text, 3), Budget(), False, verbatim).build(field_mask)
                assert (described(root), ()) == (described(built), repeats), seed
    assert taken > rounds / 5


def pruned_block(rng):
    """Makes a ConfigMap's data or a container's env, which is nearly always flat, with something after it."""
    keys = ["a", "b", "c.d", "e", "f", "oN"] * 4 + ["on", "ON", "true", "True", "Null", "affinity"]
    values = ["x", '"q"', '"a: b"', "1"] * 15 + VALUES
    head, margin = rng.choice([("kind: ConfigMap\ndata:", 0), ("kind: Pod\nspec:\n  containers:\n  - env:", 4)])
    indent, is_list, lines = " " * max(0, margin + rng.choice([2, 2, 2, 0, -2])), rng.random() < 0.5, []
    for number in range(rng.randint(1, 4)):
        lead = rng.choice(["- "] + ["  "] * bool(number)) if is_list else ""
        lines.append(indent + lead + rng.choice([f"{rng.choice(keys)}: "] * 9 + [""]) + rng.choice(values))
    rest = rng.choice(["", "\n", *(f"\n{' ' * at}{end}\n" for at in range(0, 8, 2) for end in ("z: 1", "- z", "# z"))])
    return "\n".join(["apiVersion: v1", head, *lines]) + rest + rng.choice(["", "status:\n  a: 1\nlast: 1\n"])


@quick_and_long
def test_a_pruned_block_that_is_passed_over_is_one_that_libyaml_accepts(rounds, monkeypatch):
    counts, pass_over = [], fast_path._pass_over
    monkeypatch.setattr(fast_path, "_pass_over", lambda *given: counts.append(pass_over(*given)) or counts[-1])
    for seed in range(rounds * 5):
        text = pruned_block(random.Random(seed))
        if root := read_block_style("a.yaml", text, 3, field_mask_for(text)):
            built, repeats = Builder("a.yaml", Document(text, 3), Budget(), False, False).build(field_mask_for(text))
            assert (described(root), ()) == (described(built), repeats), seed
    assert sum(count > 1 for count in counts) > rounds / 5


@quick_and_long
def test_pruning_changes_no_verdict(rounds):
    for seed in range(rounds):
        pruned, whole = (read_file("a.yaml", generated(seed).encode(), whole) for whole in (False, True))
        assert (pruned.broken, pruned.duplicates, pruned.gaps) == (whole.broken, whole.duplicates, whole.gaps), seed


def nested_aliases(width, levels):
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(levels))


PAST_A_LIMIT = {
    "flow depth": (lambda: "a: " + "[" * 100_000, "nested deeper"),
    "block depth": (lambda: "".join(" " * n + "a:\n" for n in range(200)), "nested deeper"),
    "unread depth": (lambda: "status: " + "[" * 100_000, "nested deeper"),
    "depth by aliases": (lambda: nested_aliases(1, 200), "nested deeper"),
    "alias bomb": (lambda: nested_aliases(9, 30), "aliases expand"),
    "values": (lambda: "a: [" + "1," * MAX_VALUES + "]", "values"),
    "documents": (lambda: "---\n" * MAX_DOCUMENTS, "documents"),
    "aliases to a long text": (lambda: f"a: &a {'x' * 10**6}\nb: [{'*a,' * 1000}]", "aliases expand"),
    "lines": (lambda: "\n" * MAX_LINES, "lines"),
    "text to mend": (lambda: "a: b: " + "{{" * 2**20, "not valid YAML"),
    "size": (lambda: "#" * MAX_FILE_BYTES, "larger"),
}


@pytest.mark.parametrize(("body", "reason"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_past_a_limit_is_a_gap(body, reason):
    file = read_file("a.yaml", (HEAD + body()).encode())
    assert (file.broken, [reason in gap.reason for gap in file.gaps]) == ((), [True])


def test_a_document_past_a_limit_hides_no_other():
    file = read_file("a.yaml", f"{HEAD}{nested_aliases(9, 30)}---\n{HEAD}a: &a b\nc: *a\n".encode())
    assert (len(file.objects), len(file.gaps)) == (1, 1)


def test_the_deepest_tree_allowed_can_be_pickled():
    def nested(depth):
        return parse("a.yaml", Document("{a: " * depth + "1" + "}" * depth), Budget()).root

    assert pickle.loads(pickle.dumps(nested(MAX_DEPTH))).plain() == nested(MAX_DEPTH).plain()
    with pytest.raises(YamlError, match="nested deeper"):
        nested(MAX_DEPTH + 1)


def test_a_file_of_nothing_but_broken_documents_is_cut_short():
    file = read_file("a.yaml", f"{HEAD}a: b: c\n---\n".encode() * 5000)
    assert (len(file.broken), file.gaps[-1].line) == (200, 1200)
