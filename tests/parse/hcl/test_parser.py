import pytest

from zonewarden.parse.hcl import parser
from zonewarden.parse.hcl.excerpts import without_other_values
from zonewarden.parse.hcl.json_syntax import parse_json_file
from zonewarden.parse.hcl.parser import MAX_FILE_BYTES, parse_file
from zonewarden.parse.hcl.syntax import MAX_NESTING, HclError


def test_columns_count_characters():
    place = parse_file("a.tf", 'x = ["é…", "zone"]').attributes["x"].expression.items[1].place
    assert (place.line, place.column, place.length) == (1, 12, 6)


@pytest.mark.parametrize("text", ["", "# only a comment", "/* a */ x = /* b */ ( # c\n 1 ) // d"])
def test_comments_may_be_anywhere(text):
    assert parse_file("a.tf", text).blocks == ()


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ('a = 1\nb "c" {\n  d = = 2\n}\n', 3, "incomplete"),
        ("a = 1\n\na = 2", 3, "set twice"),
        ('a = 1\nb {\n  c = "open\n}\n', 3, "incomplete"),
        ('a = 1\nb = "open\nc = 2"', 2, "quotation mark"),
        ("a = 1\n<<<<<<< HEAD\nb = 2\n=======\nb = 3\n>>>>>>> other\n", 2, "incomplete"),
        ("a = " + "[" * 5000 + "]" * 5000, 1, "limit of 100"),
        ("a = " + "!" * 5000 + "true", 1, "limit of 100"),
        ("#" * MAX_FILE_BYTES, 1, "limit of 2 MiB"),
    ],
    ids=range(8),
)
def test_a_mistake_has_its_line(text, line, problem):
    with pytest.raises(HclError, match=problem) as raised:
        parse_file("a.tf", text)
    assert raised.value.line == line


def test_json_that_is_only_yaml_is_refused():
    with pytest.raises(HclError) as raised:
        parse_json_file("a.tf.json", '{\n"locals": {"a": 1,}\n}')
    assert raised.value.line == 2


@pytest.mark.parametrize(
    ("path", "line", "shown"),
    [
        ("a.tfvars", 'zones = ["x", "zone"]', 'zones = ["x", "zone"]'),
        ("a.tfvars", 'db = { z = "zone", password = "hunter2" }', 'z = "zone"'),
        ("a.tfvars", 'zones = ["x", "zone"] # it was "hunter2"', 'zones = ["x", "zone"]'),
        ("a.tfvars", 'zones = ["#", "a//b", "zone"]// hunter2', 'zones = ["#", "a//b", "zone"]'),
        ("a.tfvars", '/* hunter2 */ z = "zone" /* hunter2', 'z = "zone"'),
        ("a.tfvars", 'hunter2 */ z = "zone"', 'z = "zone"'),
        ("a.tfvars", 'url: https://example.com/"zone"', 'url: https://example.com/"zone"'),
        ("terragrunt.hcl", 'z = "zone" # hunter2', 'z = "zone"'),
        ("a.tfvars.json", '{"password": "hunter2", "z": "zone", "key": "k"}', '"z": "zone"'),
        ("terragrunt.hcl", 'inputs = { z = "zone", password = "hunter2" }', 'z = "zone"'),
        ("a.tf", 'labels = { key = sensitive("hunter2"), z = "zone" }', 'z = "zone"'),
        ("a.json", '{"a": "b", "z": "zone"}', '{"a": "b", "z": "zone"}'),
    ],
)
def test_an_excerpt_hides_what_could_be_sensitive(path, line, shown):
    excerpt = without_other_values(path, line, line.index('"zone"') + 1, 6)
    assert excerpt.strip() == shown
    assert excerpt.index('"zone"') == line.index('"zone"')


@pytest.mark.parametrize(
    "text",
    [
        'x = [1, "a", true, null, b, f(c...), { d = "${e}-" }, [for g in h : g], (i), -1, j.k[0], /* l */ m]',
        "x = <<-END\n  a ${b}\n  END",
        *(f"x = {'[' * depth}1{']' * depth}" for depth in (MAX_NESTING - 1, MAX_NESTING)),
    ],
    ids=["terms", "heredoc", "deep", "too deep"],
)
def test_an_expression_with_no_operator_is_read_as_any_other(text, monkeypatch):
    def outcome():
        try:
            return parse_file("a.tf", text)
        except HclError as error:
            return error.problem, error.line

    short = outcome()
    monkeypatch.setattr(parser, "_TERMS", ())
    assert short == outcome()
