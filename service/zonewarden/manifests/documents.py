"""Any YAML or JSON as nodes."""

from zonewarden.manifests.decoding import decode
from zonewarden.manifests.limits import Budget, LimitError, YamlError
from zonewarden.manifests.masking import has_parsable_placeholder
from zonewarden.manifests.node import Node
from zonewarden.manifests.parsed import Parsed
from zonewarden.manifests.pruning import WHOLE, Plan
from zonewarden.manifests.shortcut import read_block_style
from zonewarden.manifests.splitting import Document, split

__all__ = ["YamlError", "parse", "read_documents"]

# The shortcut lists all lines before it counts any against the limits.
_LARGEST_SHORTCUT = 200_000


def read_documents(path: str, data: bytes) -> list[Node]:
    """Every document that has content, whole. Raises `YamlError` at the first that cannot be read."""
    budget = Budget()
    roots = (parse(path, document, budget).root for document in split(decode(data)))
    return [root for root in roots if root is not None]


def parse(path: str, document: Document, budget: Budget, plan: Plan = WHOLE, verbatim: bool = False) -> Parsed:
    """As it is written, or else with its placeholders taken for text. Raises `YamlError`."""
    text = document.text
    is_small = len(text) <= _LARGEST_SHORTCUT
    masked_first = is_small and has_parsable_placeholder(text)
    if is_small and not masked_first and not verbatim and (document.column == 1 or text[:1] == "\n"):
        root = read_block_style(path, text, document.line, plan)
        if root is not None:
            budget.spend(text.count("\n") + text.count(","), document.line)
            return Parsed(root)

    # Importing ruamel.yaml takes longer than scanning a small file.
    from zonewarden.manifests.builder import Builder

    try:
        return Builder(path, document, budget, masked_first, verbatim).build(plan)
    except LimitError:
        raise
    except YamlError as error:
        first_error = error
    budget.spend_on_masking(len(text), first_error.line)
    try:
        return Builder(path, document, budget, not masked_first, verbatim).build(plan)
    except YamlError as error:
        # The reading that got further is the one that the author meant.
        raise max(error, first_error, key=lambda e: (isinstance(e, LimitError), e.line, e.column)) from None
