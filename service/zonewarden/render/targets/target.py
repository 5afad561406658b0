"""What a deployment tool deploys, and where. Readers make targets, and renderers turn each into a unit."""

import re
from enum import Enum, auto
from typing import NamedTuple

from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Location
from zonewarden.parse.manifest import Manifest
from zonewarden.parse.node import MISSING, Node, start_of_file
from zonewarden.render.units import Unit, UnitKind

IN_CLUSTER = ("in-cluster", "https://kubernetes.default.svc")
# A destination that is a placeholder stands for a cluster that is not known.
UNKNOWN_CLUSTER = "<unknown>"
# Config Sync reads these two annotations.
NAME_SELECTOR = "configsync.gke.io/cluster-name-selector"
LABEL_SELECTOR = "configmanagement.gke.io/cluster-selector"

# The objects of these kinds declare targets. Each kind has a reader in `dispatch.py`.
DECLARING_KINDS = frozenset(
    {
        ("argoproj.io", "Application"),
        ("argoproj.io", "ApplicationSet"),
        ("kustomize.toolkit.fluxcd.io", "Kustomization"),
        ("helm.toolkit.fluxcd.io", "HelmRelease"),
        ("configsync.gke.io", "RootSync"),
        ("configsync.gke.io", "RepoSync"),
        ("deploy.cloud.google.com", "DeliveryPipeline"),
        ("hashicorp", "helm_release"),
    }
)
# The objects of these kinds deploy Pods too, but are only gaps. Each kind has its tool's name.
UNREAD_KINDS = {
    ("addons.cluster.x-k8s.io", "HelmChartProxy"): "Cluster API's Helm add-on",
    ("apps.open-cluster-management.io", "Subscription"): "Open Cluster Management",
    ("config.projectsveltos.io", "ClusterProfile"): "Sveltos",
    ("core.oam.dev", "Application"): "KubeVela",
    ("fleet.cattle.io", "GitRepo"): "Fleet",
    ("fleet.cattle.io", "HelmOp"): "Fleet",
    ("fluxcd.controlplane.io", "ResourceSet"): "Flux Operator",
    ("helm.cattle.io", "HelmChart"): "The Helm controller of K3s",
    ("helm.crossplane.io", "Release"): "Crossplane's Helm provider",
    ("helm.m.crossplane.io", "Release"): "Crossplane's Helm provider",
    ("helm.fluxcd.io", "HelmRelease"): "Flux 1",
    ("kappctrl.k14s.io", "App"): "kapp-controller",
    ("kubernetes.crossplane.io", "Object"): "Crossplane's Kubernetes provider",
    ("kubernetes.m.crossplane.io", "Object"): "Crossplane's Kubernetes provider",
    ("operators.coreos.com", "Subscription"): "Operator Lifecycle Manager",
    ("packaging.carvel.dev", "PackageInstall"): "kapp-controller",
    ("template.openshift.io", "Template"): "An OpenShift template",
}
_DEPLOYING = (*DECLARING_KINDS, *UNREAD_KINDS)
_GROUPS_BY_KIND = {kind: {group for group, same in _DEPLOYING if same == kind} for _, kind in _DEPLOYING}
# This matches a shell command that installs a chart, and captures its arguments with their continuation lines.
HELM_COMMAND = (
    r"(?m)(?:^|&&|;)[ \t]{0,40}+(?>(?:(?:if|then|do|sudo|exec|time|!) ){0,1000})helm3? (?:--?\S++ (?:\S++ )??){0,5}"
    r"(?:install|upgrade) ((?>(?:[^\n#;&|\\]++|\\\r?\n|\\){1,1000})*)"
)
# Declarations refer to objects of these kinds.
_REFERRED_KINDS = frozenset(
    {"ConfigMap", "Secret", "GitRepository", "HelmRepository", "OCIRepository", "HelmChart"}
    | {"Cluster", "ClusterSelector", "Target", "ArtifactGenerator"}
)
_CLUSTER_FOLDER = re.compile(r"(?:^|/)clusters/([^/]+)/")
_SHARED_FOLDERS = ("base", "bases", "common", "shared", "components", "flux-system")


class Declaration(NamedTuple):
    """An object that declares targets or is referred to, and the place where it is applied."""

    manifest: Manifest
    # The file, root or release that holds the object, and that unit's path.
    owner: str
    path: str
    # The cluster that the object itself is applied to.
    destinations: tuple[str, ...] = ()
    # Objects see each other if they have one scope: their cluster, or else the file that they all come from.
    scope: tuple[str, ...] = ()


def declares_targets(manifest: Manifest) -> bool:
    resource = manifest.resource
    return resource.kind in _GROUPS_BY_KIND and resource.group in _GROUPS_BY_KIND[resource.kind]


def has_broken_declaration(unit: Unit) -> bool:
    return bool(unit.broken) and any(broken.kind == kind for broken in unit.broken for _, kind in DECLARING_KINDS)


def selects_clusters(manifest: Manifest) -> bool:
    annotations = manifest.root["metadata"]["annotations"].fields
    return NAME_SELECTOR in annotations or LABEL_SELECTOR in annotations


def matters_to_readers(manifest: Manifest) -> bool:
    return manifest.resource.kind in _REFERRED_KINDS or declares_targets(manifest) or selects_clusters(manifest)


def tool_of(path: str) -> str | None:
    """Returns the tool whose own file this is, going by its name."""
    if "skaffold" in path and re.fullmatch(r"skaffold[\w.-]*\.ya?ml", path.rpartition("/")[2]):
        return "skaffold"
    if "helmfile" in path and re.search(r"(?:^|/)helmfile(?:\.d/[^/]+|[\w.-]*)\.ya?ml(?:\.gotmpl)?$", path):
        return "helmfile"
    return None


def cluster_folder(path: str) -> tuple[str, ...]:
    """Returns the cluster that a `clusters/NAME` folder on the path names, as destinations."""
    return tuple(name for name in _CLUSTER_FOLDER.findall(path)[-1:] if name not in _SHARED_FOLDERS)


def short_name(destination: str) -> str:
    """Returns the cluster's own name in a resource path or a kubectl context."""
    return destination.rpartition("/")[2].rpartition("_")[2]


class Source(NamedTuple):
    """A folder of this repository, a folder of another one, or a chart in a Helm or OCI repository."""

    # The folder, from the root of its repository. The root itself is the empty string.
    path: str = ""
    # The address of another Git repository, or of a Helm or OCI repository. It is empty for this repository.
    url: str = ""
    # The Git revision, or the chart's version, as written. It is empty for the tree in view.
    revision: str = ""
    # The chart's name in a Helm or OCI repository. The chart's address is `url/chart`; OCI starts with `oci://`.
    chart: str = ""

    @property
    def is_local(self) -> bool:
        """Whether `path` is a folder of the tree in view."""
        return not (self.url or self.revision or self.chart)


class ValuesForm(Enum):
    # The source is the file at `name`.
    FILE = auto()
    # The source is `node`: a mapping, or a string of YAML.
    INLINE = auto()
    # The source is one value, as `--set` and `--set-string` take it: `name` is the dotted path and `node` the value.
    SETTING = auto()
    STRING_SETTING = auto()
    # The source is kept in the cluster or in another repository, and `name` describes it.
    ABSENT = auto()


class ValuesSource(NamedTuple):
    """One source of a release's values."""

    form: ValuesForm
    # The node that gives or names the values. It is MISSING for an entry of the configuration.
    node: Node
    name: str = ""
    # It is no gap if an optional source is missing.
    optional: bool = False


class Target(NamedTuple):
    """One source with its edits or values, for one namespace and one cluster."""

    # The renderer: HELM, KUSTOMIZE or DIRECTORY (plain files).
    kind: UnitKind
    # These two become `Unit.name` and `Unit.path`.
    name: str
    path: str
    source: Source
    # DIRECTORY: the files to read. KUSTOMIZE: the resources (files and folders) of a folder that has no
    # kustomization, as Flux generates one; None where the folder has its own. Paths start at the root.
    resources: tuple[str, ...] | None = None
    # Each edit is a mapping of kustomization fields, located in the file that declares it.
    # KUSTOMIZE: the edits change the folder's own kustomization. Scalars replace, `images` and `replicas` replace by
    # name, mappings merge and other lists are appended. Paths in them start at the folder.
    # HELM: each edit is a post-renderer, which is one more kustomization over the output.
    edits: tuple[Node, ...] = ()
    # HELM: each source overrides those before it. Otherwise: Cloud Deploy's parameters, as settings.
    values: tuple[ValuesSource, ...] = ()
    # HELM: the chart's own values.yaml is not used, as with Flux's `valuesFiles`.
    replaces_chart_values: bool = False
    release_name: str = ""
    # HELM: these two are passed as `--api-versions` and `--kube-version`.
    api_versions: tuple[str, ...] = ()
    kube_version: str = ""
    # The namespace of the objects that name none. An edit's `namespace` overwrites instead.
    namespace: str = ""
    # These three are passed on to the unit.
    cluster: str | None = None
    destinations: tuple[str, ...] = ()
    declared_at: Location | None = None
    # What the reader could not follow. With any gap, the unit is incomplete and the defaults are unknown.
    gaps: tuple[Gap, ...] = ()
    # HELM: nothing is known to install the chart, so its blank values are still to be filled in.
    is_default: bool = False
    # Flux's `postBuild` variables as a mapping, which are substituted after the render. See `variables.py`.
    variables: Node = MISSING
    # The place among an Application's several sources, from 1. An object of a later one replaces its namesakes.
    source_number: int = 0

    @property
    def place(self) -> Node:
        """Whatever has no line of its own in the repository is located here."""
        at = self.declared_at
        return Node(None, at.path, at.line, at.column, at.length) if at else start_of_file(self.path)

    def empty_unit(self) -> Unit:
        """Returns the unit before a renderer adds objects to it."""
        return Unit(
            self.kind,
            self.name,
            self.path,
            gaps=self.gaps,
            incomplete=bool(self.gaps),
            cluster=self.cluster,
            destinations=self.destinations,
            declared_at=self.declared_at,
        )


class Rendered(NamedTuple):
    """What a renderer makes of a target."""

    unit: Unit
    # These files are judged as a part of the unit, and not by themselves as well.
    used: frozenset[str] = frozenset()
