"""Any YAML or JSON as nodes."""

from zonewarden.manifests.decoding import decode
from zonewarden.manifests.limits import Budget, LimitError, YamlError
from zonewarden.manifests.masking import has_format_field
from zonewarden.manifests.node import Node
from zonewarden.manifests.parsed import Parsed
from zonewarden.manifests.pruning import WHOLE, Plan
from zonewarden.manifests.splitting import Document, split

__all__ = ["YamlError", "parse", "read_documents"]


def read_documents(path: str, data: bytes) -> list[Node]:
    """Every document that has content, whole. Raises `YamlError` at the first that cannot be read."""
    budget = Budget()
    roots = (parse(path, document, budget).root for document in split(decode(data)))
    return [root for root in roots if root is not None]


def parse(path: str, document: Document, budget: Budget, plan: Plan = WHOLE, verbatim: bool = False) -> Parsed:
    """As it is written, or else with its placeholders taken for text. Raises `YamlError`."""
    from zonewarden.manifests.builder import Builder

    if not has_format_field(document.text):
        spent = budget.values, budget.aliased
        try:
            return Builder(path, document, budget, masked=False, verbatim=verbatim).build(plan)
        except LimitError:
            raise
        except YamlError:
            budget.values, budget.aliased = spent
    return Builder(path, document, budget, masked=True, verbatim=verbatim).build(plan)
