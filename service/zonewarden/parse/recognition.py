"""Tells what a file or a document is from its text alone."""

import re
import unicodedata
from functools import lru_cache

from zonewarden.core.spelling import near_miss
from zonewarden.parse.placeholders import is_placeholder
from zonewarden.parse.yaml.masking import PLACEHOLDER

_API_VERSION = re.compile(r"(?:[a-z0-9][a-z0-9.-]*/)?v\d\w*")
# These tools use `apiVersion` and `kind` in files that never reach a cluster.
_TOOL_GROUPS = frozenset(
    {"kustomize.config.k8s.io", "skaffold", "backstage.io", "kind.x-k8s.io", "kpt.dev", "k3d.io", "eksctl.io"}
    | {"krew.googlecontainertools.github.com"}
)
# The kinds that bear on placement, in groups where no other kind has a similar name.
_KINDS = {
    "": ("Pod", "Service", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "ReplicationController"),
    "apps": ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"),
    "batch": ("Job", "CronJob"),
    "autoscaling": ("HorizontalPodAutoscaler",),
    "policy": ("PodDisruptionBudget",),
    "storage.k8s.io": ("StorageClass",),
    "cloud.google.com": ("ComputeClass",),
    "argoproj.io": ("Application", "ApplicationSet", "Rollout"),
    "kustomize.toolkit.fluxcd.io": ("Kustomization",),
    "helm.toolkit.fluxcd.io": ("HelmRelease",),
    "configsync.gke.io": ("RootSync", "RepoSync"),
    "container.cnrm.cloud.google.com": ("ContainerCluster", "ContainerNodePool"),
}
_TEMPLATE_NAME = re.compile(r"(?i)\.ya?ml\.(?:tftpl|tpl|tmpl|gotmpl|template|j2|jinja2?|erb|in|envsubst|mustache)$")
# These three are compiled when first needed, which is never for most scans.
_TEMPLATE_LOGIC = r"""(?x)
      \{\{-?\s*+(?:if|else|end|range|with|define|template|include|tpl|toYaml|block)\b | \{\{-?\s*+[\#/^]
    | \{\{(?:(?!\{\{|\}\}).){0,500}\b(?:n?indent|toYaml)\b
    | \{% | \{\#\s | %\{~?\s*+(?:if|for)\b | <%(?!=) | <\#(?:if|list)\b | \$\{\s*+(?:indent|yamlencode)\(
"""
_YTT = r"#@ ?(?:load\(|if\b|for\b|def\b|overlay/|data[/.])"
_LINE_OF_ITS_OWN = (
    rf"(?xm)^[ \t]*+(?>(?>(?:(?:{PLACEHOLDER}|\$[A-Za-z_]\w*+|[A-Z][A-Z0-9]*+_[A-Z0-9_]++|__\w++|%s)[ \t]*+)"
    r"{1,1000})+)(?:\#.*)?$"
    # A call whose arguments hold placeholders of their own.
    r"|^[ \t]*+\{\{.*\}\}[ \t]*+$"
    # Samples in manuals leave lines out.
    r"|^[ \t]*+(?:-[ ])?(?:\[\.\.\.\]|\(\.\.\.\)|…)[ \t]*+$|^[ \t]++(?:-[ ])?\.\.\.[ \t]*+$"
    # A placeholder that brings its own line end.
    r"|^[ \t]*+\$\{\w++\}(?:[ ]{2,}|-[ ])"
)


@lru_cache(maxsize=1024)
def is_cluster_api(api_version: str) -> bool:
    """Whether objects of this `apiVersion` are applied to a cluster."""
    if _API_VERSION.fullmatch(api_version):
        return api_version.partition("/")[0] not in _TOOL_GROUPS
    return is_placeholder(api_version)


def is_malformed_api(api_version: str) -> bool:
    return not _API_VERSION.fullmatch(api_version) and not is_placeholder(api_version)


@lru_cache(maxsize=1024)
def intended_kind(group: str, kind: str) -> str | None:
    """Returns the kind that a misspelt one of this API group evidently stands for."""
    kinds = _KINDS.get(group, ())
    if kind in kinds:
        return None
    # An input method for Japanese or Chinese types full-width letters.
    plain = unicodedata.normalize("NFKC", kind)
    return plain if plain in kinds else near_miss(plain, kinds)


@lru_cache(maxsize=1024)
def intended_api_version(group: str, kind: str) -> str | None:
    """Returns the right `apiVersion` for a built-in workload in a group that lacks it. No CRD's group is dotless."""
    if "." in group or group == "extensions" or kind in _KINDS.get(group, ()):
        return None
    return next((f"{name}/v1" for name in ("apps", "batch") if kind in _KINDS[name]), None)


def is_named_template(path: str) -> bool:
    return _TEMPLATE_NAME.search(path) is not None


def is_ytt(text: str) -> bool:
    """A ytt template keeps its logic in comments, so it parses, into something that is never deployed."""
    return "@" in text and "#@" in text and re.search(_YTT, text) is not None


def is_template(text: str) -> bool:
    """A template has logic, or placeholders for whole lines, so a failure to parse it proves nothing."""
    return bool(re.search(_TEMPLATE_LOGIC, text) or re.search(_LINE_OF_ITS_OWN, text))


def evident_kind(text: str) -> str | None:
    """Returns the kind of an unparsable document that is evidently a manifest. A placeholder gives an empty kind."""
    # A manifest quoted inside some other file's structure is not that file's own.
    first_key = re.search(r"^[ \t{]*+(?:- )?[\"']?([\w.-]++)[\"']?(?: ?:| \S++$)", text, re.MULTILINE)
    at_top = re.search(r"^apiVersion[ :]", text, re.MULTILINE) and re.search(r"^kind[ :]", text, re.MULTILINE)
    if not at_top and not (first_key and first_key[1] in ("apiVersion", "kind", "metadata", "spec", "data", "items")):
        return None
    api_version, kind = written_value(text, "apiVersion"), written_value(text, "kind")
    if api_version is None or kind is None:
        return None
    kind = intended_kind(api_version.rpartition("/")[0], kind) or kind
    if kind[:1].islower():
        return None
    return kind if not api_version or is_cluster_api(api_version) else None


def written_value(text: str, key: str, first: bool = False) -> str | None:
    """Returns the one-word value of the least indented `key`, or of the first. A placeholder gives an empty value."""
    value = rf"[\"']?{key}[\"']?[ :][ \t\xa0:]*+[\"'\[]?([\w./-]{{1,253}}+|(?=[{{$]))"
    found = re.findall(rf"^([ \t]*+)(?:[^#\n]{{0,200}}?[{{,][ ]?)?{value}", text, re.MULTILINE)
    return min(found, key=lambda pair: 0 if first else len(pair[0]))[1] if found else None
