"""Finds the Terraform deployments of a tree, and keeps them evaluated."""

import re
import sys
from collections.abc import Collection
from functools import partial
from typing import NamedTuple, Self

from zonewarden.config.policy import Policy
from zonewarden.core.foreign import repository_address, split_mount
from zonewarden.render.cache import Memo, Progress
from zonewarden.render.inputs import Inputs, TreeIndex, folder_of, name_of
from zonewarden.render.terraform import TERRAGRUNT_NAME, VARIABLES_SUFFIXES
from zonewarden.render.terraform.code import Listing, Reader
from zonewarden.render.terraform.deployment import Evaluated, evaluate
from zonewarden.render.terraform.discovery import Deployment, Discovery, code_listing
from zonewarden.render.terraform.expressions import MAX_DEPTH, Budget
from zonewarden.render.terraform.sources import LocalModule, ModuleSource, Origin, PublishedModule
from zonewarden.render.terraform.summaries import Summary, assigned_names, has_other_cluster, is_relevant, summarize
from zonewarden.render.terraform.terragrunt import Terragrunt
from zonewarden.render.terraform.values import LimitError
from zonewarden.render.units import Unit

_CACHE = re.compile(r"/\.(?:terraform|terragrunt-cache)/")
# One level of an expression takes at most this many Python frames.
_FRAMES_PER_LEVEL = 20


class _TerragruntSummary(NamedTuple):
    # This is None if a file cannot be read.
    source: ModuleSource | None
    includes: frozenset[str] = frozenset()


class _Files(NamedTuple):
    """The files of a tree, sorted by their names alone. Few commits change those."""

    paths: frozenset[str]
    code: Listing
    variables: list[str]
    terragrunt: list[str]

    @classmethod
    def of(cls, paths: frozenset[str]) -> Self:
        own = sorted(path for path in paths if not _CACHE.search(f"/{path}"))
        variables = [path for path in own if path.endswith(VARIABLES_SUFFIXES)]
        return cls(paths, code_listing(own), variables, [path for path in own if name_of(path) == TERRAGRUNT_NAME])


class _Result(NamedTuple):
    evaluated: Evaluated
    listed: Listing


class TerraformRoots:
    def __init__(self, index: TreeIndex, progress: Progress) -> None:
        self._index = index
        self._progress = progress
        # The last result stands while no input, no file's name and no policy has changed.
        self._last: tuple[tuple[frozenset[str], str, Origin], tuple[list[Unit], set[str]]] | None = None
        self._origin = Origin()
        self._files = _Files.of(frozenset())
        self._summaries: Memo[tuple[str, ...], Summary] = Memo(index)
        self._assigned: Memo[str, frozenset[str] | None] = Memo(index)
        self._terragrunt: Memo[str, _TerragruntSummary] = Memo(index)
        self._results: Memo[Deployment, _Result] = Memo(index)
        self._foreign_files: Memo[str, tuple[str, ...]] = Memo(index)
        self._memos = (self._summaries, self._foreign_files, self._assigned, self._terragrunt, self._results)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), MAX_DEPTH * _FRAMES_PER_LEVEL))

    def expire(self, changed: Collection[str]) -> bool:
        """Says whether the changes reach anything that was read."""
        is_outdated = sum(len(memo.expire(changed)) for memo in self._memos) > 0
        self._last = None if is_outdated else self._last
        return is_outdated

    def has_read(self, path: str) -> bool:
        return any(memo.made_from(path) for memo in self._memos)

    def render(self, paths: Collection[str], policy: Policy) -> tuple[list[Unit], set[str]]:
        """Returns every deployment's units, and the manifests and values files that are judged as a part of them."""
        origin = Origin(frozenset(filter(None, map(repository_address, policy.urls))), policy.branch)
        key = frozenset(paths), policy.digest, origin
        if self._last is None or self._last[0] != key:
            if self._files.paths != key[0]:
                self._files = _Files.of(key[0])
            self._last = key, self._render(policy, origin)
        return self._last[1]

    def _render(self, policy: Policy, origin: Origin) -> tuple[list[Unit], set[str]]:
        if origin != self._origin:
            self._origin = origin
            # Nothing has been asked for since the last call, so this forgets every result.
            for memo in self._memos:
                memo.forget_unused()
        terragrunt = {
            path: self._terragrunt.compute(path, partial(self._summarize_terragrunt, path))
            for path in self._files.terragrunt
        }
        sources = [one.source.folder for one in terragrunt.values() if isinstance(one.source, LocalModule)]
        listing, summaries = self._summarize_modules(sources)
        discovery = Discovery(self._files.variables, listing, summaries, self._names_in)
        deployments = self._discover(discovery, terragrunt, summaries, policy)
        for deployment in deployments:
            listed = self._results[deployment].listed if deployment in self._results else {}
            if any(listing.get(folder, ()) != files for folder, files in listed.items()):
                self._results.forget(deployment)
        due = [deployment for deployment in deployments if deployment not in self._results]
        for done, deployment in enumerate(due, 1):
            self._results.compute(deployment, partial(self._evaluate, deployment, listing, summaries))
            self._progress(done, len(due))
        results = [self._results[deployment].evaluated for deployment in deployments]
        for memo in self._memos:
            memo.forget_unused()
        units = [unit for result in results for unit in result.units if unit.objects or unit.incomplete]
        return units, {path for result in results for path in result.used}

    def _summarize_modules(self, sources: list[str]) -> tuple[Listing, dict[str, Summary]]:
        """Summarizes each folder of this repository, and the modules that it uses from other ones."""
        listing, summaries = dict(self._files.code), {}
        waiting = [*listing, *sources]
        while waiting:
            if (folder := waiting.pop()) in summaries:
                continue
            if split_mount(folder)[0]:
                listing[folder] = self._foreign_files.compute(folder, partial(_code_files, folder))
            if files := listing.get(folder):
                summaries[folder] = self._summaries.compute(files, partial(summarize, origin=self._origin, files=files))
                waiting += summaries[folder].calls
        return listing, summaries

    def _names_in(self, path: str) -> frozenset[str] | None:
        return self._assigned.compute(path, partial(assigned_names, path=path))

    def _discover(
        self,
        discovery: Discovery,
        terragrunt: dict[str, _TerragruntSummary],
        summaries: dict[str, Summary],
        policy: Policy,
    ) -> list[Deployment]:
        included = {path for one in terragrunt.values() for path in one.includes}
        deployments, folders = [], set(map(folder_of, terragrunt))
        for path, (source, _) in terragrunt.items():
            var_files = discovery.automatic(folder_of(path))
            if isinstance(source, LocalModule):
                folders.add(source.folder)
                var_files = (*discovery.automatic(source.folder), *var_files)
                is_missing = source.folder not in summaries and source.folder != folder_of(path)
                matters = (
                    is_missing or is_relevant(source.folder, summaries) or has_other_cluster(source.folder, summaries)
                )
            else:
                matters = source is None or isinstance(source, PublishedModule) or bool(source.creates_pools)
            if matters and path not in included and not policy.excludes(path):
                deployments.append(Deployment(f"terraform:{folder_of(path) or '.'}", path, var_files))
        deployments += discovery.deployments(policy, folders)
        return list({deployment.name: deployment for deployment in deployments}.values())

    def _summarize_terragrunt(self, path: str, inputs: Inputs) -> _TerragruntSummary:
        reader = Reader(inputs, self._origin, {})
        try:
            file = Terragrunt(reader, Budget(), path)
            source, includes = file.source(), frozenset(parent.path for _, parent in file.includes if parent)
        except LimitError:
            return _TerragruntSummary(None)
        is_unknown = reader.broken and source == LocalModule(folder_of(path))
        return _TerragruntSummary(None if is_unknown else source, includes)

    def _evaluate(
        self, deployment: Deployment, listing: Listing, summaries: dict[str, Summary], inputs: Inputs
    ) -> _Result:
        reader = Reader(inputs, self._origin, listing)
        evaluated = evaluate(deployment, reader, summaries)
        # A module that was passed over on its summary may come to hold a resource of interest.
        waiting = list(reader.listed)
        while waiting:
            if files := reader.files_in(folder := waiting.pop()):
                inputs.seen |= self._summaries.inputs(files).seen
                waiting += summaries[folder].calls - reader.listed.keys()
        # The repository that has a module does not also judge it as a root.
        foreign = {path for folder, files in reader.listed.items() if split_mount(folder)[0] for path in files}
        return _Result(evaluated._replace(used=evaluated.used | foreign), reader.listed)


def _code_files(folder: str, inputs: Inputs) -> tuple[str, ...]:
    return code_listing(inputs.below(folder)).get(folder, ())
