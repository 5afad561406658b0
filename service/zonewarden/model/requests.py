"""What a Pod asks of its node."""

import re
from functools import lru_cache
from typing import NamedTuple

from zonewarden.parse.node import Node

_QUANTITY = re.compile(
    r"(\+?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?)([KMGTPE]i|[numkMGTPE]?)"
)
_FACTORS = {"": 1.0, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "Ki": 2.0**10}
_FACTORS |= {unit: 1000.0**power for power, unit in enumerate("MGTPE", 2)}
_FACTORS |= {f"{unit}i": 1024.0**power for power, unit in enumerate("MGTPE", 2)}


class Request(NamedTuple):
    """A Pod's total of one resource. Where a part is unknown it is a lower bound."""

    amount: float = 0
    nodes: tuple[Node, ...] = ()
    is_known: bool = True

    @property
    def is_possible(self) -> bool:
        return self.amount > 0 or not self.is_known


NO_REQUEST = Request()


def parse_quantity(node: Node) -> float | None:
    return _quantity(str(node.value)) if type(node.value) in (str, int, float) else None


@lru_cache(maxsize=1024)
def _quantity(text: str) -> float | None:
    found = _QUANTITY.fullmatch(text)
    return round(float(found[1]) * _FACTORS[found[2]], 9) if found else None


def may_request_extended(containers: list[Node]) -> bool:
    """Tells whether one names a resource such as `nvidia.com/gpu`, or has text where it would. Few Pods do."""
    for container in containers:
        resources = container["resources"]
        for node in (container, resources, resources["requests"], resources["limits"]):
            if type(node.value) is str or (type(node.value) is dict and "/" in "".join(node.value)):
                return True
    return False


def total_request(containers: list[Node], init_containers: list[Node], resource: str, is_partial: bool) -> Request:
    """Returns the larger of all that runs together and the peak while any init container runs."""
    sidecars, peak = NO_REQUEST, NO_REQUEST
    for container in init_containers:
        running = _sum(sidecars, _own(container, resource, is_partial))
        peak = _larger(peak, running)
        if container["restartPolicy"].as_enum == "Always":
            sidecars = running
    for container in containers:
        sidecars = _sum(sidecars, _own(container, resource, is_partial))
    return _larger(sidecars, peak)


def _own(container: Node, resource: str, is_partial: bool) -> Request:
    resources = container["resources"]
    requests, limits = resources["requests"], resources["limits"]
    if requests[resource].value is None and limits[resource].value is None:
        is_hidden = str in map(type, (container.value, resources.value, requests.value, limits.value))
        return Request(is_known=False) if is_hidden else NO_REQUEST
    is_extended = "/" in resource
    # A limit alone also sets the request, but a chart or a base that is not in view may set a lower one.
    if is_partial and not (requests[resource] or is_extended):
        return Request(is_known=False)
    amount = parse_quantity(requests[resource] or limits[resource])
    nodes = tuple(node for node in (requests[resource], limits[resource]) if node)
    return Request(amount or 0, nodes if is_extended else nodes[:1], amount is not None)


def _sum(left: Request, right: Request) -> Request:
    if left is NO_REQUEST or right is NO_REQUEST:
        return right if left is NO_REQUEST else left
    return Request(round(left.amount + right.amount, 6), left.nodes + right.nodes, left.is_known and right.is_known)


def _larger(left: Request, right: Request) -> Request:
    if right is NO_REQUEST:
        return left
    return (right if right.amount > left.amount else left)._replace(is_known=left.is_known and right.is_known)
