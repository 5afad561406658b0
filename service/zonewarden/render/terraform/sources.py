"""Where a module's `source` leads. This is the only place that resolves one."""

import json
import re
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import parse_qs

from zonewarden.core.foreign import TIP_REVISIONS, repository_address, split_mount
from zonewarden.parse.hcl.parser import parse_file
from zonewarden.parse.hcl.syntax import Block
from zonewarden.render.inputs import Inputs, UnreachableError, folder_of
from zonewarden.render.terraform import CODE_SUFFIXES

# Paths that Terraform makes absolute start with this, which is also a placeholder wherever it shows.
REPOSITORY_ROOT = "/<repository>"

_KUBERNETES_ENGINE = re.compile(
    r"terraform-google-modules/(?:kubernetes-engine/google|terraform-google-kubernetes-engine(?:\.git)?)"
    r"/*(?:modules/(?P<name>[\w-]+))?/?(?:\?|$)"
)
_FABRIC = re.compile(r"cloud-foundation-fabric(?:\.git)?/+modules/(?P<name>[\w-]+)/?(?:\?|$)")
_GIT_SOURCES = ("git::", "git@", "github.com/", "bitbucket.org/")
_MAJOR_VERSION = re.compile(r"[?&](?:ref|version)=v?(\d{1,4})\.")
# Before this version, `labels` are the node labels.
_FABRIC_WITH_K8S_LABELS = 32
_GIT_FOLDER = re.compile(r"(.*?(?<!:)(?=//)|(?:github\.com|bitbucket\.org)/[^/]+/[^/]+|.*)(.*)", re.DOTALL)
_GKE_WORDS = re.compile(r"gke|node[-_]?pool|kubernetes[-_]engine|container[-_]cluster", re.I)
# Other clouds' modules create no GKE pools, and neither do Google's modules for other services.
_WITHOUT_POOLS = re.compile(
    r"(?<![a-z])(?:aws|eks|azure\w*|aks)(?![a-z])|terraform-google-modules/(?![\w-]*kubernetes)", re.I
)


class PublishedModule(NamedTuple):
    """A well-known module. A file in `published/` states what it creates from its inputs."""

    file: str
    # These locals tell the variants of one file apart.
    variant: tuple[str, ...] = ()
    # Major versions before this one take other inputs, or have other defaults.
    oldest_version: int = 0


_KUBERNETES_ENGINE_MODULES = {
    **dict.fromkeys(("", "private-cluster"), PublishedModule("kubernetes_engine", (), 12)),
    **dict.fromkeys(
        ("beta-public-cluster", "beta-private-cluster"), PublishedModule("kubernetes_engine", ("beta",), 10)
    ),
    "private-cluster-update-variant": PublishedModule("kubernetes_engine", ("random_suffix",), 12),
    "beta-public-cluster-update-variant": PublishedModule("kubernetes_engine", ("beta", "random_suffix"), 10),
    "beta-private-cluster-update-variant": PublishedModule("kubernetes_engine", ("beta", "random_suffix"), 10),
    "safer-cluster": PublishedModule("kubernetes_engine", ("beta", "safer"), 10),
    "safer-cluster-update-variant": PublishedModule("kubernetes_engine", ("beta", "safer", "random_suffix"), 10),
    "beta-autopilot-public-cluster": PublishedModule("kubernetes_engine", ("autopilot",)),
    "beta-autopilot-private-cluster": PublishedModule("kubernetes_engine", ("autopilot",)),
    "gke-standard-cluster": PublishedModule("gke_cluster"),
    "gke-autopilot-cluster": PublishedModule("gke_cluster", ("autopilot",)),
    "gke-node-pool": PublishedModule("gke_node_pool"),
    "auth": PublishedModule("gke_auth"),
}
_FABRIC_MODULES = {
    "gke-cluster-standard": PublishedModule("fabric_cluster"),
    "gke-cluster-autopilot": PublishedModule("fabric_cluster", ("autopilot",)),
    "gke-nodepool": PublishedModule("fabric_node_pool", (), 19),
}


class LocalModule(NamedTuple):
    """A module in this repository, or in another one that is tracked."""

    folder: str


class RemoteModule(NamedTuple):
    """A module that is not in view."""

    # This is True or False where the address alone tells whether it creates clusters or pools.
    creates_pools: bool | None


class FailedModule(RemoteModule):
    """A module that should be in view and is not: its folder has no code, or its repository cannot be read now."""


ModuleSource = LocalModule | PublishedModule | RemoteModule


class Origin(NamedTuple):
    """The addresses of this repository, and the branch that is in view."""

    addresses: frozenset[str] = frozenset()
    branch: str | None = None


def resolve_source(inputs: Inputs, origin: Origin, folder: str, source: str, version: str = "") -> ModuleSource:
    """`folder` holds the calling module, and `version` is the call's version constraint."""
    if source.startswith(("./", "../", REPOSITORY_ROOT)) or source in (".", ".."):
        try:
            return LocalModule(resolve_path(inputs, folder, source))
        except UnreachableError:
            return unread_module(source)
    for pattern, modules in ((_KUBERNETES_ENGINE, _KUBERNETES_ENGINE_MODULES), (_FABRIC, _FABRIC_MODULES)):
        if found := pattern.search(source):
            name = found["name"] or ""
            pinned = _MAJOR_VERSION.search(source) or re.match(r"(?:~>|=)? *v?(\d{1,4})\b", version)
            if name in modules and not (pinned and int(pinned[1]) < modules[name].oldest_version):
                is_old = pinned and pattern is _FABRIC and int(pinned[1]) < _FABRIC_WITH_K8S_LABELS
                return modules[name]._replace(variant=(*modules[name].variant, "old")) if is_old else modules[name]
            return RemoteModule(name in modules or name.startswith("gke-cluster"))
    with suppress(UnreachableError):
        if source.startswith(_GIT_SOURCES):
            return _git_module(inputs, origin, source)
    return unread_module(source)


def _git_module(inputs: Inputs, origin: Origin, source: str) -> ModuleSource:
    address, _, query = source[:2000].removeprefix("git::").partition("?")
    url, path = _GIT_FOLDER.findall(address)[0]
    url = url if repository_address(url) else f"https://{url}"
    revision, path = parse_qs(query).get("ref", [""])[0].removeprefix("refs/heads/"), path.strip("/")
    is_own = repository_address(url) in origin.addresses
    if not is_own and (root := inputs.mount(url, revision)) is not None:
        return LocalModule(inputs.resolve(root, path)) if root else FailedModule(True)
    # With no address to go by, a source whose folder is here is taken for this repository.
    if is_own or (path and not origin.addresses):
        folder = inputs.resolve("", path)
        code = [found for found in inputs.below(folder) if found.endswith(CODE_SUFFIXES)]
        if revision in (*TIP_REVISIONS, origin.branch) and (is_own or code):
            return LocalModule(folder)
        # The pinned revision is not in view, but today's code shows what kind of module it is.
        if any(b"google_container_" in inputs.read(found) for found in code if folder_of(found) == folder):
            return RemoteModule(True)
    return unread_module(source)


def unread_module(source: str) -> RemoteModule:
    if _WITHOUT_POOLS.search(source):
        return RemoteModule(False)
    # A repository that is named after GKE has other modules too, so the folder within it decides.
    address = source.partition("?")[0]
    name = re.split(r"(?<!:)//+", address)[-1]
    may_be_cluster = re.search("cluster|pool", name) and _GKE_WORDS.search(address)
    return RemoteModule(True if may_be_cluster or _GKE_WORDS.search(name) else None)


def resolve_path(inputs: Inputs, folder: str, path: str) -> str:
    """Returns a path from the repository's root. Raises `UnreachableError` if it leads outside."""
    if path.startswith(REPOSITORY_ROOT):
        return inputs.resolve(*split_mount(path.removeprefix(REPOSITORY_ROOT).lstrip("/")))
    return inputs.resolve(folder, path)


def absolute(folder: str) -> str:
    return f"{REPOSITORY_ROOT}/{folder}".rstrip("/")


@cache
def published_code(module: PublishedModule) -> tuple[Block, ...]:
    """Its places have no path, because no line of it can be edited."""
    text = files(__package__).joinpath("published", f"{module.file}.hcl").read_text(encoding="utf-8")
    return parse_file("", f"{text}\nlocals {{ variant = {json.dumps(module.variant)} }}").blocks
