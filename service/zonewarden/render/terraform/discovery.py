"""Finds the deployments of a repository from the summary of each folder."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from zonewarden.config.policy import Policy, TerraformEntry
from zonewarden.core.foreign import split_mount
from zonewarden.parse.node import MISSING, Node
from zonewarden.render.inputs import folder_of, folders_above, name_of
from zonewarden.render.terraform import CODE_SUFFIXES, VARIABLES_SUFFIXES
from zonewarden.render.terraform.code import Listing
from zonewarden.render.terraform.summaries import Summary, has_other_cluster, is_relevant

_MODULES_FOLDER = re.compile(r"(?:^|[/_.-])modules?/")
_SAMPLE = re.compile(r"(?:^|[._-])(?:example|sample|template|tmpl|dist)s?[._-]", re.I)
# A file of such a name may be passed together with an environment's own.
_COMMON = re.compile(r"(?:common|globals?|secrets?)\.tfvars(?:\.json)?")
_FEW_ROOTS = 32


class Deployment(NamedTuple):
    """A root module with one set of variables."""

    name: str
    # This is the root's first code file, or its terragrunt.hcl.
    path: str
    # These are the variables files, weakest first.
    var_files: tuple[str, ...] = ()
    vars: Node = MISSING


def code_listing(paths: Iterable[str]) -> Listing:
    files = {path for path in paths if path.endswith(CODE_SUFFIXES) and not name_of(path).startswith((".", "#"))}
    listing: dict[str, list[str]] = {}
    # In OpenTofu, `x.tofu` hides `x.tf`.
    hidden = {".tf".join(path.rsplit(".tofu", 1)) for path in files if path.endswith((".tofu", ".tofu.json"))}
    for path in sorted(files - hidden):
        listing.setdefault(folder_of(path), []).append(path)
    return {folder: tuple(found) for folder, found in listing.items()}


def _is_automatic(path: str) -> bool:
    name = name_of(path).removesuffix(".json")
    return name == "terraform.tfvars" or name.endswith(".auto.tfvars")


class Discovery:
    def __init__(
        self,
        paths: Collection[str],
        listing: Listing,
        summaries: Mapping[str, Summary],
        names_in: Callable[[str], frozenset[str] | None],
    ) -> None:
        self._listing = listing
        self._summaries = summaries
        self._names_in = names_in
        self._variables_files: dict[str, list[str]] = {}
        for path in sorted(path for path in paths if path.endswith(VARIABLES_SUFFIXES)):
            self._variables_files.setdefault(folder_of(path), []).append(path)

    def automatic(self, folder: str) -> tuple[str, ...]:
        """Returns the variables files that Terraform loads by itself, weakest first."""
        paths = filter(_is_automatic, self._variables_files.get(folder, ()))
        return tuple(sorted(paths, key=lambda path: (".auto." in name_of(path), path)))

    def deployments(self, policy: Policy, terragrunt_folders: Collection[str]) -> Iterator[Deployment]:
        """`terragrunt_folders` has each folder that has a terragrunt.hcl, and each module that one deploys."""
        configured = {posixpath.normpath(entry.root).removesuffix(".") for entry in policy.terraform}
        names: Counter[str] = Counter()
        for deployment in map(self._configured, policy.terraform):
            # Entries that differ only in `vars` are told apart by number, because a value may be a secret.
            names[deployment.name] += 1
            number = names[deployment.name]
            yield deployment._replace(name=f"{deployment.name}:{number}") if number > 1 else deployment
        called = {call for folder, one in self._summaries.items() for call in one.calls if call != folder}
        # A folder whose files are all linked into other folders is a part of those.
        linked = {path for one in self._summaries.values() for path in one.linked}
        called |= {folder for folder, files in self._listing.items() if linked.issuperset(files)}
        roots = [
            folder for folder in self._listing if folder not in terragrunt_folders and self._is_root(folder, called)
        ]
        environments = self._environments(roots, policy, terragrunt_folders)
        for root in roots:
            matters = is_relevant(root, self._summaries)
            if root in configured or not (matters or has_other_cluster(root, self._summaries)):
                continue
            if all(map(policy.excludes, self._listing[root])):
                continue
            name, main, base = f"terraform:{root or '.'}", self._main_file(root), self.automatic(root)
            if matters and environments[root]:
                for path, common in self._with_common_files(root, environments[root]).items():
                    yield Deployment(f"{name}:{path.removeprefix(root + '/')}", main, (*base, *common, path))
            else:
                yield Deployment(name, main, base)

    def _with_common_files(self, root: str, paths: list[str]) -> dict[str, list[str]]:
        """Returns each deployment's file, with the files such as `common.tfvars` that it cannot be deployed without."""
        candidates = [path for path in paths if _COMMON.fullmatch(name_of(path))]
        already_set = (self._names_in(path) or () for path in self.automatic(root))
        required = self._summaries[root].required.difference(*already_set)

        def completes(common: str, path: str) -> bool:
            theirs, ours = self._names_in(common), self._names_in(path) or frozenset()
            if common == path or folder_of(common) not in folders_above(path):
                return False
            return theirs is None or bool(required & theirs - ours and ours - theirs)

        found = {path: [common for common in candidates if completes(common, path)] for path in paths}
        joined = {common for path in paths if path not in candidates for common in found[path]}
        return {path: common for path, common in found.items() if path not in joined}

    def _main_file(self, root: str) -> str:
        files = self._listing.get(root) or (f"{root}/main.tf".lstrip("/"),)
        return min(files, key=lambda path: name_of(path) != "main.tf")

    def _configured(self, entry: TerraformEntry) -> Deployment:
        root = posixpath.normpath(entry.root).removesuffix(".")
        files = tuple(posixpath.normpath(posixpath.join(root, path)) for path in entry.var_files)
        name = ":".join(("terraform", root or ".", *entry.var_files))
        return Deployment(name, self._main_file(root), (*self.automatic(root), *files), entry.vars)

    def _is_root(self, folder: str, called: Collection[str]) -> bool:
        """A module that nothing calls is no root. Only its folder's name, and what a root needs, tell the two apart."""
        if split_mount(folder)[0]:
            return False
        if self._summaries[folder].has_backend:
            return True
        return folder not in called and (bool(self.automatic(folder)) or not _MODULES_FOLDER.search(folder + "/"))

    def _environments(
        self, roots: list[str], policy: Policy, terragrunt_folders: Collection[str]
    ) -> dict[str, list[str]]:
        """Returns each root's variables files that Terraform does not load by itself."""
        found: dict[str, list[str]] = {root: [] for root in roots}
        files = []
        for folder, paths in self._variables_files.items():
            has_code = folder in self._listing or folder in terragrunt_folders
            for path in paths:
                is_loaded = _is_automatic(path) and (has_code or ".auto." in path)
                if not (is_loaded or policy.excludes(path) or _SAMPLE.search(name_of(path))):
                    files.append(path)
        assigned = {name for path in files for name in self._names_in(path) or ()}
        declaring: dict[tuple[str, str], list[str]] = {}
        for root in roots if assigned else ():
            for key in product(folders_above(root), self._summaries[root].variables & assigned):
                declaring.setdefault(key, []).append(root)
        for path in files:
            for root in self._roots_of(path, found, declaring):
                found[root].append(path)
        return found

    def _roots_of(self, path: str, roots: Collection[str], declaring: Mapping[tuple[str, str], list[str]]) -> list[str]:
        """A file belongs to the nearest root that declares most of what it sets. A backend's settings fit none.

        `declaring` has the roots below a folder that declare a variable.
        """
        names = self._names_in(path)
        for folder in folders_above(path):
            own_fit = len(self._summaries[folder].variables.intersection(names or ())) if folder in roots else 0
            if folder in roots and (names is None or (own_fit and folder == folder_of(path))):
                return [folder]
            groups = [declaring[folder, name] for name in names or () if (folder, name) in declaring]
            # A variable that very many roots declare tells nothing, and counting it would take quadratic time.
            fits = Counter(
                root for group in [one for one in groups if len(one) <= _FEW_ROOTS] or groups for root in group
            )
            if (best := max(fits.values(), default=0)) > own_fit:
                return sorted(root for root, fit in fits.items() if fit == best)
            if folder in self._listing:
                return [folder] if own_fit else []
        return []
