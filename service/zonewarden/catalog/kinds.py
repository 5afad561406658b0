"""Where each kind of workload keeps its Pod specs."""

from typing import NamedTuple, Self

from zonewarden.catalog.tables import Row


class PodSource(NamedTuple):
    """One place in one kind that holds a Pod spec.

    Paths are dotted and start at the object's top. `[]` after a key stands for each item of a list, and `*` for
    each value of a mapping. The other paths take the same item at each of these as `pod_spec` did.
    """

    group: str
    kind: str
    pod_spec: str
    replicas: str = ""
    # The availability rules apply.
    service: bool = False
    default_replicas: int = 1
    # Pods in each replica, where a replica is a group that runs together.
    group_size: str = ""
    # "template": a real Pod spec. "fields": placement fields among the operator's own.
    # "strimzi": those without `nodeSelector`. "cnpg": CloudNativePG's own `affinity`.
    form: str = "template"
    # The object's templates are replicas of one service.
    pooled: bool = False
    # The Pods carry only the labels that the template gives them.
    own_labels: bool = False
    # The field that tells the items of a list apart.
    name: str = ""

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return cls(
            group=row["group"],
            kind=row["kind"],
            pod_spec=row["pod_spec"],
            replicas=row["replicas"],
            service=row["service"] == "yes",
            default_replicas=int(row["default_replicas"] or 1),
            group_size=row["group_size"],
            form=row["form"] or "template",
            pooled=row["pooled"] == "yes",
            own_labels=row["own_labels"] == "yes",
            name=row["name"],
        )
