"""Edits to a chart's templates that let it render, and render the same every time. No line moves."""

import re
from collections.abc import Callable, Mapping

ACTION = re.compile(
    r"""
      \{\{ -?\s*+ /\* .*? (?: \*/ \s*+-? \}\} | \Z )
    | \{\{ (?: "(?:[^"\\\n]|\\.)*+" | `[^`]*+` | [^}{] | \}(?!\}) | \{(?!\{) )*+ \}\}
    """,
    re.DOTALL | re.VERBOSE,
)
INCLUDE = re.compile(r"\b(?:include|template)\s+\"([^\"]+)\"")

_STRING = r"\"(?:[^\"\\\n]|\\.)*+\"|`[^`]*+`"
_DEFINE = re.compile(r"\{\{-?\s*(?:define|block)\s+\"([^\"]+)\"")
# Each stand-in takes the same arguments. `$(X)` is a placeholder that is also safe inside YAML's braces.
_STEADY = {
    **dict.fromkeys(("randAlphaNum", "randAlpha", "randNumeric", "randAscii", "randBytes"), 'printf "$(RANDOM%d)"'),
    "uuidv4": '(print "$(UUID)")',
    "now": '(toDate "2006-01-02" "2000-01-01")',
    "randInt": "min",
    "shuffle": "toString",
}
_UNSTEADY = re.compile(rf"{_STRING}|(?<![\w.$])({'|'.join(_STEADY)})\b")
_REQUIRED = re.compile(
    rf"{_STRING}|(?<![\w.$])(required)\s+(?:{_STRING}|\((?:{_STRING}|[^()\"`])*+\)|\$\w+)(?=\s*([\w.$]*))"
)


def steadied(template: str) -> str:
    """Without randomness or the time of day."""
    if not any(name in template for name in _STEADY):
        return template
    return _in_actions(template, _UNSTEADY, lambda call: _STEADY[call[1]])


def without_requirements(template: str) -> str:
    """A `required` value that is blank becomes a placeholder."""
    return _in_actions(template, _REQUIRED, lambda call: f'default "$({call[2].partition("Values.")[2] or "VALUE"})"')


def stand_ins(templates: Mapping[str, str]) -> str:
    """Definitions of the named templates that only a missing library has: nothing for a block, else a placeholder."""
    defined = {name for text in templates.values() for name in _DEFINE.findall(text)}
    is_block: dict[str, bool] = {}
    for text in templates.values():
        for action in ACTION.finditer(text):
            starts_line = not text[text.rfind("\n", 0, action.start()) + 1 : action.start()].strip()
            for name in INCLUDE.findall(action[0]):
                if name not in defined and re.fullmatch(r"[\w./-]+", name):
                    is_block[name] = is_block.get(name, False) or starts_line or "indent" in action[0]
    return "".join(
        f'{{{{ define "{name}" }}}}{"" if is_block[name] else f"$({name})"}{{{{ end }}}}' for name in sorted(is_block)
    )


def _in_actions(template: str, pattern: re.Pattern[str], respell: Callable[[re.Match[str]], str]) -> str:
    def replace(found: re.Match[str]) -> str:
        return respell(found) + "\n" * found[0].count("\n") if found[1] else found[0]

    return ACTION.sub(lambda action: pattern.sub(replace, action[0]), template)
