"""Objects that place Pods, in kinds that the table of workload kinds lacks."""

from zonewarden.catalog.catalog import Catalog
from zonewarden.core.coverage import Gap
from zonewarden.core.text import printable
from zonewarden.manifests.objects import Manifest
from zonewarden.render.fragments import declares_release, fragments
from zonewarden.render.units import Unit

# Their placement fields are patterns, or additions to Pods that are written elsewhere.
_NO_WORKLOADS = (
    *(".k8s.io", ".kueue.x-k8s.io", ".trainer.kubeflow.org"),
    *(".gatekeeper.sh", ".kyverno.io", ".crossplane.io", ".fluxcd.io"),
)


def with_unknown_kinds_noted(unit: Unit, catalog: Catalog) -> Unit:
    """What an operator makes of such fields is unknown, so they are a gap and are never judged."""
    gaps = [_gap(manifest) for manifest in unit.objects if _is_unknown_workload(manifest, catalog)]
    return unit._replace(gaps=(*unit.gaps, *gaps)) if gaps else unit


def _is_unknown_workload(manifest: Manifest, catalog: Catalog) -> bool:
    group = manifest.resource.group
    if "." not in group or f".{group}".endswith(_NO_WORKLOADS) or declares_release(manifest):
        return False
    return (group, manifest.resource.kind) not in catalog.pod_sources and any(fragments(manifest.root["spec"]))


def _gap(manifest: Manifest) -> Gap:
    resource = manifest.resource
    kind = printable(f"{resource.kind} of {resource.group}")
    reason = f"{kind} holds placement, but is no known workload kind; describe it under `workload_kinds`"
    return Gap(resource.path, max(manifest.root["kind"].line, 1), reason)
