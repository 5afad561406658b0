"""Policies, checked against the rules that exist."""

from pathlib import Path

from zonewarden.core.tree import Tree
from zonewarden.policy.central import CentralPolicy, load_central
from zonewarden.policy.load import load_policy
from zonewarden.policy.policy import Policy
from zonewarden.rules.registry import all_rules


def policy_for(
    tree: Tree, config: Path | None = None, central: CentralPolicy | None = None, repo: str | None = None
) -> Policy:
    return load_policy(tree, all_rules(), config, central, repo)


def read_central(path: Path) -> CentralPolicy:
    return load_central(path, all_rules())
