"""Joins a scanned repository with those that `--with` names."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial

from zonewarden.config.policy import Policy
from zonewarden.core.errors import ZonewardenError
from zonewarden.core.finding import Finding, Location, fingerprint
from zonewarden.core.foreign import ForeignTree, repository_address
from zonewarden.core.text import quoted
from zonewarden.core.tree import Tree
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.exports import Exports, Others
from zonewarden.engine.handover import exported_rules
from zonewarden.git.addresses import is_url
from zonewarden.git.command import GitError
from zonewarden.git.sources import open_revision
from zonewarden.scanner.inputs import STDIN, ScanInput, open_input, remotes_of

Members = Mapping[str, tuple[Evaluator, Tree, Policy]]


class Together:
    def __init__(self, name: str, target: ScanInput, inputs: Mapping[str, ScanInput], stack: ExitStack) -> None:
        self.name, self.inputs, self._stack = name, inputs, stack
        self._all = {**inputs, name: target}
        self._revision = cache(self._open_revision)

    def join(self, members: Members) -> dict[str, Others]:
        """Exports every repository, and returns what each one's evaluation is to see."""
        urls = [(url, name) for name, given in self._all.items() for url in remotes_of(given)]
        urls += [(url, name) for name, (_, _, policy) in members.items() for url in policy.urls]
        names = {repository_address(url): name for url, name in reversed(urls)}

        def find_tree(asker: str, address: str, revision: str) -> ForeignTree | None:
            name = names.get(address)
            if name is None or name == asker:
                return None
            tree = self._revision(name, revision) if revision else members[name][1]
            return ForeignTree(name, tree, is_tip=not revision) if tree else None

        exports, views = Exports(), {}
        for name, (evaluator, tree, policy) in members.items():
            held_with = tuple(self.inputs) if name == self.name else (self.name,)
            views[name] = Others(name, exports, held_with, partial(find_tree, name))
            export = evaluator.export(tree, policy, None, views[name].find_tree)
            exports.set(name, export | exported_rules(name, policy))
        return views

    def seen_from_target(self, repo: str, finding: Finding) -> Finding:
        """Another repository's finding names that repository in its locations, and leaves the target's unnamed."""

        def named(place: Location) -> Location:
            return place._replace(repo=None if place.repo == self.name else place.repo or repo)

        return finding._replace(
            primary=named(finding.primary),
            related=tuple(map(named, finding.related)),
            fingerprint=fingerprint(finding.rule, finding.fingerprint, repo),
        )

    def _open_revision(self, name: str, revision: str) -> Tree | None:
        source = self._all[name].source
        # A checkout often has a branch only as the remote's.
        for ref in (revision, f"origin/{revision}") if source else ():
            try:
                return self._stack.enter_context(open_revision(str(source), ref))
            except GitError:
                continue
        return None


@contextmanager
def open_others(
    target: ScanInput, repo: str | None, others: Sequence[str], name_of: Callable[[ScanInput], str]
) -> Iterator[Together]:
    """Each of `others` is a folder or URL, which may have `NAME=` before it."""
    own_name = repo or name_of(target)
    inputs: dict[str, ScanInput] = {}
    with ExitStack() as stack:
        for given in others:
            name, mark, source = given.partition("=")
            if not mark or os.path.lexists(given) or is_url(name):
                name, source = "", given
            if source == STDIN or os.path.isfile(source):  # noqa: PTH113
                raise ZonewardenError(f"--with takes a folder or a URL, and {quoted(source)} is neither")
            opened = stack.enter_context(open_input([source]))
            name = name or name_of(opened)
            if name == own_name or name in inputs:
                raise ZonewardenError(f"two repositories are named {quoted(name)}; rename one with --with NAME=SOURCE")
            inputs[name] = opened
        yield Together(own_name, target, inputs, stack)
