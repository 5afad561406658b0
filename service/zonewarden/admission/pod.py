"""Whether the API server would take the placement fields of a Pod spec."""

from collections.abc import Iterator

from zonewarden.admission import depth
from zonewarden.admission.chart_values import evident_part
from zonewarden.admission.field import ANY, Field
from zonewarden.admission.pod_checks import CHECKS
from zonewarden.admission.rejection import Verdict
from zonewarden.admission.review import Api, Review
from zonewarden.admission.schema import Shape, load_schema
from zonewarden.manifests.node import MISSING, Node
from zonewarden.manifests.objects import Manifest

_RECORDS = {"strimzi": "StrimziPod", "cnpg": "CnpgCluster"}
_BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
# A patch replaces these lists whole. Spread constraints are merged by key, and charts fill in their gaps.
_WHOLE_RECORDS = frozenset({"Toleration", "RequiredTerm", "Preference", "PodTerm", "WeightedPodTerm"})
_OPERATOR_FIELDS = {"monitoring.coreos.com": ("spec.topologySpreadConstraints[].additionalLabelSelectors",)}


def check_pod(manifest: Manifest, pod: Node, ancestors: depth.Ancestors, form: str) -> Iterator[Verdict]:
    """`ancestors` are the mappings from the object's top down to `pod` itself, each with its dotted path.

    `form` is that of a `PodSource`, or "values" for a block of a chart's values.
    """
    in_values = form == "values"
    holders = [] if in_values else depth.suspects(ancestors)
    if not holders and not any(map(depth.meant_field, pod.fields)):
        return iter(())
    api, path = _api(manifest, in_values), ancestors[-1][0]
    review = Review(api)
    # Only a bare Pod has its own labels merged into its selectors when it is admitted.
    top = Field(manifest.root if manifest.resource.kind == "Pod" else MISSING, ANY, "", "")
    spec = Field(pod, Shape(_RECORDS.get(form, "Pod")), path, path or "the values", top)
    for name, shape in api.schema.records[spec.shape.type].items():
        if block := evident_part(name, pod[name]) if in_values else pod[name]:
            review.visit(spec.child(name, block, shape), manifest.partial or in_values)
    if not in_values:
        for fault in depth.misnamed(api.schema, spec, manifest.resource, form):
            review.refuse(fault)
        for fault in depth.misplaced(api.schema, spec, manifest.resource, ancestors, holders):
            review.refuse(fault)
    return review.verdicts()


def _api(manifest: Manifest, in_values: bool) -> Api:
    resource = manifest.resource
    if in_values:
        refusal = "the API server refuses what the chart makes of it"
    elif resource.group in _BUILT_IN_GROUPS:
        refusal = f"the API server refuses the {resource.kind}"
    else:
        refusal = f"the API server refuses the {resource.kind} or its Pods"
    return Api(
        load_schema("pod-placement"),
        CHECKS,
        refusal,
        stray_refusal=f"{refusal}, or drops the field and places the Pods without it",
        null_is_empty=True,
        extra_fields=_OPERATOR_FIELDS.get(resource.group, ()),
        whole_records=_WHOLE_RECORDS,
    )
