"""A case is a small repository, and everything that a scan of it should say."""

import json
from typing import NamedTuple

from zonewarden.core.tree import MemoryTree
from zonewarden.engine.configuration import policy_for
from zonewarden.engine.evaluator import Evaluator


class Case(NamedTuple):
    title: str
    # Objects, a configuration, or the text of a file.
    contents: tuple
    # Of the one finding of the rule under test; None where it must be silent.
    severity: str | None
    # The rules of all other warnings and errors, once for each finding.
    also: tuple[str, ...]


def _cases(severity):
    return lambda title, *contents, also="": Case(title, contents, severity, tuple(also.split()))


error, warning, info, silent = map(_cases, ("error", "warning", "info", None))


def files_of(contents):
    """Each object is in a file of its own, with each value on a line of its own."""
    files = {}
    for index, content in enumerate(contents):
        if isinstance(content, str):
            files[f"{index}.yaml"] = content
        else:
            files[".zonewarden.yaml" if "clusters" in content else f"{index}.yaml"] = json.dumps(content, indent=1)
    return files


class Scan(NamedTuple):
    findings: list
    placements: list
    watched: list
    # The coverage gaps that say that our own code raised.
    failures: list


def scanned_files(files):
    tree, evaluator = MemoryTree(files), Evaluator()
    evaluation = evaluator.evaluate(tree, policy_for(tree))
    placements = [record for _, record in sorted(evaluator.placements().items())]
    watched = sorted(evaluator.watched(), key=lambda field: field.key)
    failures = [gap.reason for gap in evaluation.coverage.gaps if "failed with" in gap.reason]
    return Scan(list(evaluation.findings), placements, watched, failures)


def scanned(contents):
    return scanned_files(files_of(contents))
