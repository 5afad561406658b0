"""The Pod templates that a Rollout or a TrainJob runs."""

from zonewarden.model.borrowers import Borrower
from zonewarden.model.scope import Scope, distinct
from zonewarden.model.workload import Workload


def borrowed_workloads(borrower: Borrower, scope: Scope) -> list[tuple[Workload, Workload | None]]:
    """Each with the template that it was made from, where that is in view."""
    is_namespaced = not borrower.lender_kind.startswith("Cluster")
    key = ("workload", borrower.lender_kind, borrower.lender_name)
    lenders = scope.nearest(Workload, key, lambda lender: not is_namespaced or lender.namespace == borrower.namespace)
    if len(distinct(lenders)) != 1:
        return [(borrower.alone(), None)]
    return [(borrower.borrow(lender), lender) for lender in lenders[0].siblings]
