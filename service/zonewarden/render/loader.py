"""Turns a tree of files into deploy units, at a cost that follows the size of the change."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

from zonewarden.config.policy import Policy
from zonewarden.core.coverage import Skipped
from zonewarden.core.foreign import MOUNTS, FindTree
from zonewarden.core.parallel import cores, in_child
from zonewarden.core.tree import Tree, UnreadableFileError
from zonewarden.render.cache import Progress
from zonewarden.render.files import Layout, Meanwhile, PlainFiles
from zonewarden.render.fragments import with_unknown_kinds_noted
from zonewarden.render.image_tags import ImageTagEdits
from zonewarden.render.inputs import CHART_NAME, TreeIndex, join
from zonewarden.render.targets.target import (
    declares_targets,
    has_broken_declaration,
    matters_to_readers,
    selects_clusters,
)
from zonewarden.render.units import Deployed, Unit, UnitChanges, UnitKind

if TYPE_CHECKING:
    from zonewarden.render.dispatch import Dispatcher
    from zonewarden.render.sandbox import FetchChart
    from zonewarden.render.terraform.roots import TerraformRoots

_TERRAFORM_FILES_WORTH_FORKING = 30
# These are Terraform's units, and the files that are judged as a part of them.
_Evaluated = tuple[list[Unit], set[str]]


class Loader:
    """Follows one repository from tree to tree. Any tree may follow any other."""

    def __init__(
        self,
        parallel: bool = False,
        progress: Progress | None = None,
        fetch_chart: "FetchChart | None" = None,
        loads_once: bool = False,
        meanwhile: Meanwhile | None = None,
    ) -> None:
        """If it `loads_once`, a child process may evaluate Terraform, which a further load then has to do again."""
        self._may_fork = parallel and loads_once and cores() > 1
        self._fetch_chart = fetch_chart
        self._parallel = parallel
        self._progress: Progress = progress or (lambda done, total: None)
        self._index = TreeIndex()
        self._layout = Layout(self._index)
        self._files = PlainFiles(self._index, self._layout, parallel, meanwhile)
        self.image_tags = ImageTagEdits(self._index, self._files.results, self._is_computed_from)
        self._dispatcher: Dispatcher | None = None
        self._terraform: TerraformRoots | None = None
        self._policy_digest: str | None = None
        self._units: dict[str, Unit] = {}
        # These files hold objects that matter to the readers of targets. Some of them declare targets.
        self._for_readers: dict[str, Unit] = {}
        self._declaring: set[str] = set()
        # These files are no manifests, and their content calls for a reader.
        self._readers: dict[str, str] = {}
        self._deployed = Deployed({}, set())
        self._unparsable = frozenset[str]()
        self._skip_reasons: dict[str, str] = {}
        self._skipped: tuple[Skipped, ...] | None = ()
        # The last load followed the edits of these files, foreign ones included.
        self.edited: set[str] = set()

    @property
    def files(self) -> int:
        """How many YAML and JSON files were read."""
        return self._files.read_count

    @property
    def interrupted(self) -> bool:
        """Whether some render failed through the machine's fault. The next load tries it again."""
        return self._dispatcher is not None and self._dispatcher.interrupted

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        if self._skipped is None:
            self._skipped = tuple(Skipped(*pair) for pair in sorted(self._skip_reasons.items()))
        return self._skipped

    @property
    def unparsable(self) -> frozenset[str]:
        """The skipped files that are not even YAML. A violation in one of them may still exist."""
        paths = self._files.unparsable - self._deployed.claimed
        if paths != self._unparsable:
            self._unparsable = frozenset(paths)
        return self._unparsable

    @property
    def foreign_trees(self) -> Mapping[tuple[str, str], tuple[str, str] | None]:
        """By address and revision: the name and the version of each foreign tree that was asked for, or None."""
        return self._index.foreign_trees

    @property
    def foreign_files(self) -> frozenset[str]:
        """These are the files of other repositories that this one deploys."""
        return frozenset(
            path for path in (self._deployed.claimed if self.foreign_trees else ()) if path.startswith(MOUNTS)
        )

    def read(self, path: str) -> bytes:
        """Reads a file of this tree or of a foreign one. Raises `UnreadableFileError`."""
        if self._index.entry(path) is None:
            raise UnreadableFileError("the file is not in the repository")
        return self._index.read(path)

    def load(
        self, tree: Tree, policy: Policy, changed: Collection[str] | None = None, find_tree: FindTree | None = None
    ) -> UnitChanges:
        """`changed` holds every path that differs from the previous tree; with None the entries are compared."""
        edited = self.image_tags.others_among(self._index.update(tree, changed), bool(policy.custom_rules))
        rearranged = self._layout.update(edited)
        foreign = self._index.update_mounts(find_tree)
        self.edited = edited | foreign
        outdated = sum(kept.expire(self.edited) for kept in (self._dispatcher, self._terraform) if kept) > 0
        names = edited | rearranged
        if policy.digest != self._policy_digest:
            self._policy_digest, outdated = policy.digest, True
            names |= self._index.entries.keys() | self._deployed.units.keys()
        # What a child has evaluated was not kept, so nothing can tell whether it is outdated.
        outdated |= self._terraform is None and bool(self._layout.terraform)
        with self._evaluating_terraform(policy, may_fork=self._may_fork and find_tree is None) as terraform:
            names = self._files.update(names, policy, self._progress)
            outdated |= self._note_objects(names) or bool(rearranged)
            if not outdated and (units_edited := self._render_edits(names, policy)) is not None:
                self._deployed.units.update(units_edited)
                names.update(units_edited)
            else:
                old, new = self._deployed, self._render(policy, terraform)
                names |= new.claimed ^ old.claimed
                names.update(name for name in (*new.units, *old.units) if new.units.get(name) != old.units.get(name))
                self._deployed = new
        units = ((name, self._unit(name)) for name in sorted(names))
        noted = {name: unit and with_unknown_kinds_noted(unit, policy.catalog) for name, unit in units}
        return self._publish(noted, edited)

    def _is_computed_from(self, path: str) -> bool:
        terraform, dispatcher = self._terraform, self._dispatcher
        return bool((terraform and terraform.has_read(path)) or (dispatcher and dispatcher.is_template_input(path)))

    def _render_edits(self, files: Collection[str], policy: Policy) -> dict[str, Unit] | None:
        """Most commits only edit objects, and need no pass through all that is deployed. None calls for one."""
        if self._dispatcher is None:
            return {}
        # A plain file's target has no inputs of its own, because it takes the file as it was read here.
        renders = self._dispatcher.render_edits(files, policy)
        return None if renders is None else self._deployed.edited(renders)

    def _note_objects(self, paths: Iterable[str]) -> bool:
        """Says whether any of these files holds an object that matters to the readers, or did."""
        found = False
        for path in sorted(paths):
            result = self._files.results.get(path)
            found |= self._for_readers.pop(path, None) is not None
            found |= self._readers.pop(path, None) is not None
            if result and result.reader:
                self._readers[path], found = result.reader, True
            self._declaring.discard(path)
            unit = result.unit if result else None
            if unit and ((objects := tuple(filter(matters_to_readers, unit.objects))) or has_broken_declaration(unit)):
                self._for_readers[path] = unit if objects == unit.objects else unit._replace(objects=objects)
                found = True
                if any(declares_targets(manifest) or selects_clusters(manifest) for manifest in objects):
                    self._declaring.add(path)
        return found

    def _render(self, policy: Policy, terraform: Callable[[], _Evaluated]) -> Deployed:
        if self._dispatcher:
            self._dispatcher.start_pass()
        layout = self._layout
        tool_files = self._readers | layout.tool_files
        if not (
            any((layout.kustomizations, layout.charts, tool_files, self._declaring, policy.helm)) or terraform()[0]
        ):
            if self._dispatcher:
                self._dispatcher.forget_unused()
            return Deployed({}, terraform()[1])
        # These imports are too slow for a repository of plain files.
        from zonewarden.render.dispatch import Dispatcher
        from zonewarden.render.sandbox import Renderer
        from zonewarden.render.starts import certain_starts, chart_starts, file_starts, root_starts
        from zonewarden.render.worklist import deployed_units

        if self._dispatcher is None:
            renderer = Renderer(self._fetch_chart)
            self._dispatcher = Dispatcher(self._index, self._files, renderer, self._parallel, self._progress)
        starts, in_roots = root_starts(self._dispatcher, layout, policy)
        deployments, in_terraform = terraform()
        in_roots |= in_terraform
        charts = [chart for chart in sorted(layout.charts) if not policy.excludes(join(chart, CHART_NAME))]
        starts += certain_starts(deployments, policy)
        starts += file_starts(tool_files, self._for_readers, in_roots, policy)
        starts += chart_starts(self._dispatcher, layout, charts)
        deployed = deployed_units(self._dispatcher, starts, self._for_readers, in_roots, policy)
        deployed.claimed.update(join(chart, name) for chart in charts for name in (CHART_NAME, "values.yaml"))
        return deployed

    @contextmanager
    def _evaluating_terraform(self, policy: Policy, may_fork: bool) -> Iterator[Callable[[], _Evaluated]]:
        """Terraform needs nothing of the other files, so a child can evaluate it while those are read."""
        evaluate = partial(self._terraform_units, policy)
        if not may_fork or self._terraform or len(self._layout.terraform) < _TERRAFORM_FILES_WORTH_FORKING:
            yield cache(evaluate)
            return
        with in_child(evaluate) as result:
            yield cache(lambda: result() or evaluate())

    def _terraform_units(self, policy: Policy) -> _Evaluated:
        if self._terraform is None:
            if not (self._layout.terraform or policy.terraform):
                return [], set()
            from zonewarden.render.terraform.roots import TerraformRoots

            self._terraform = TerraformRoots(self._index, self._progress)
        return self._terraform.render(self._layout.terraform, policy)

    def _unit(self, name: str) -> Unit | None:
        """A file that one target deploys gives its name to that target's unit, so the two become one unit."""
        file, rendered = self._file_unit(name), self._deployed.units.get(name)
        if file and rendered:
            return rendered._replace(kind=UnitKind.FILE, broken=file.broken, duplicates=file.duplicates)
        return file or rendered

    def _file_unit(self, path: str) -> Unit | None:
        result = self._files.results.get(path)
        if result and result.was_read and path in self._deployed.claimed:
            self._skip(path, None)
            unit = result.unit or Unit(UnitKind.FILE, path, path)
            # Its root reports whatever else it lacks, and knows that a patch needs no `apiVersion`.
            return unit._replace(objects=(), gaps=unit.gaps if unit.broken else (), incomplete=bool(unit.broken))
        self._skip(path, result.skipped if result else None)
        return result.unit if result else None

    def _skip(self, path: str, reason: str | None) -> None:
        if self._skip_reasons.get(path) != reason:
            self._skipped = None
            if reason is None:
                del self._skip_reasons[path]
            else:
                self._skip_reasons[path] = reason

    def _publish(self, units: UnitChanges, edited: set[str]) -> UnitChanges:
        """An edited file's unit counts as changed even if it is equal, because findings quote its lines."""
        changes = {
            name: unit
            for name, unit in sorted(units.items())
            if unit != self._units.get(name) or (unit and name in edited)
        }
        for name, unit in changes.items():
            if unit is None:
                del self._units[name]
            else:
                self._units[name] = unit
        return changes
