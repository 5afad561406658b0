"""Builds small repositories for the rules, and scans them in memory."""

from textwrap import dedent, indent

from zonewarden.core.tree import MemoryTree
from zonewarden.engine.configuration import policy_for
from zonewarden.engine.evaluator import Evaluator
from zonewarden.rules.revisions import judge_change


def block(text, depth):
    return indent(dedent(text).strip("\n"), " " * depth) + "\n"


def manifest(api_version, kind, name, spec):
    return f"apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n{block(spec, 2)}"


def pod_template(pod, app):
    containers = "" if "containers:" in pod else "\ncontainers: [{name: app, image: app}]"
    return f"template:\n  metadata: {{labels: {{app: {app}}}}}\n  spec:\n{block(dedent(pod) + containers, 4)}"


def deployment(pod="", name="web", replicas=3, app=None):
    app = app or name
    spec = f"replicas: {replicas}\nselector: {{matchLabels: {{app: {app}}}}}\n{pod_template(pod, app)}"
    return manifest("apps/v1", "Deployment", name, spec)


def job(pod="", name="web", parallelism=1):
    return manifest("batch/v1", "Job", name, f"parallelism: {parallelism}\n{pod_template(pod, name)}")


def compute_class(spec, name="fast"):
    return manifest("cloud.google.com/v1", "ComputeClass", name, spec)


def evaluate(files, evaluator=None):
    tree = MemoryTree(files)
    return (evaluator or Evaluator()).evaluate(tree, policy_for(tree))


def findings(files):
    """A rule that raises would otherwise pass for one that is silent."""
    evaluation = evaluate(files)
    assert not [gap for gap in evaluation.coverage.gaps if "report this as a bug" in gap.reason]
    return list(evaluation.findings)


def placements(files):
    evaluator = Evaluator()
    evaluate(files, evaluator)
    return list(evaluator.placements().values())


def changes(before, after):
    """The findings of the two-revision rules."""
    evaluator = Evaluator()
    evaluate(before, evaluator)
    steps = evaluate(after, evaluator).fields
    return [finding for old, new in steps if old and new and (finding := judge_change(old, new))]
