"""Where hardware is offered, and which zone names are real. Missing data is no evidence."""

from collections.abc import Collection
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from zonewarden.catalog.catalog import Catalog
from zonewarden.catalog.hardware import Offer
from zonewarden.catalog.zones import is_ai_zone, is_region, parse_zone
from zonewarden.core.spelling import near_miss
from zonewarden.core.text import listing
from zonewarden.parse.node import Node
from zonewarden.placement.machines import Machines

# No region of AWS starts so, which makes `us-central-1a` a typo for `us-central1-a`.
_GOOGLE_ONLY = ("africa-", "asia-", "australia-", "europe-", "northamerica-", "southamerica-", "us-central", "us-south")
_LONGEST_LABEL = 63


class Availability(NamedTuple):
    name: str
    node: Node
    offers: list[Offer]
    # The offers come from this table of the catalog.
    table: str
    is_accelerator: bool

    def lacking(self, zones: Collection[str], catalog: Catalog) -> list[str]:
        """Returns the zones that are known not to have this hardware."""
        lacking = catalog.charted_zones.intersection(zones)
        for offer in self.offers:
            lacking = frozenset(filterfalse(offer.may_have, lacking - offer.zones))
        return sorted(lacking if self.is_accelerator else filterfalse(is_ai_zone, lacking))

    def zones_in(self, region: str | None) -> list[str]:
        return sorted({z for offer in self.offers for z in offer.zones if z.startswith(f"{region}-")})


@lru_cache(maxsize=1024)
def availability_of(machines: Machines, catalog: Catalog) -> Availability | None:
    """Tells where the scarcest part of the machines is offered: the accelerator, or else the family."""
    if accelerator := machines.gpu or machines.tpu:
        offers, table = (catalog.gpu_offers, "gpu-zones") if machines.gpu else (catalog.tpu_offers, "tpu-zones")
        offer = offers.get(accelerator.value)
        return offer and Availability(accelerator.value, accelerator.node, [offer], table, True)
    families = sorted(machines.families or ())
    if not families or not machines.hardware.defining or any(name not in catalog.family_offers for name in families):
        return None
    found = [catalog.family_offers[name] for name in families]
    name = f"family {listing(families, 'or')}"
    return Availability(name, machines.hardware.defining[0], found, "family-zones", machines.has_accelerator)


class WrongZone(NamedTuple):
    problem: str
    # One of these was probably meant.
    choices: tuple[str, ...]
    # It is well formed, and may be newer than the catalog.
    may_be_new: bool = False


def judge_zone(name: str, catalog: Catalog, on_gke: bool = False) -> WrongZone | None:
    """Tells what is wrong with a zone's name. A known zone gives None, and so does another cloud's unless `on_gke`."""
    # A name that no label can hold is a fault of syntax.
    if name in catalog.zones or len(name) > _LONGEST_LABEL:
        return None
    if name in catalog.regions:
        return WrongZone("is a region, not a zone", tuple(sorted(catalog.standard_zones(name))))
    zone = parse_zone(name)
    if zone and zone.region in catalog.regions:
        if zone.is_ai:
            return WrongZone("is not a listed AI zone", tuple(sorted(catalog.ai_zones(zone.region))), may_be_new=True)
        return WrongZone(f"is not a zone of {zone.region}", tuple(sorted(catalog.standard_zones(zone.region))))
    if _is_another_clouds(name):
        meant = near_miss(name, catalog.zones) if on_gke else None
        return WrongZone("is not a zone of Google Cloud", (meant,) if meant else ()) if on_gke else None
    # A new region is a near miss of its neighbours only where its own words are misspelt.
    is_plausible = zone and _has_known_words(zone.region, catalog)
    if not is_plausible and (meant := near_miss(name, catalog.zones)):
        return WrongZone("is not a zone", (meant,))
    return WrongZone("is not in a listed region", (), may_be_new=True) if zone or is_region(name) else None


def is_misspelt_zone(name: str, catalog: Catalog) -> bool:
    wrong = judge_zone(name, catalog)
    return wrong is not None and not wrong.may_be_new


def _is_another_clouds(name: str) -> bool:
    """AWS's `us-east-1a` and Azure's `eastus-1` are a few edits from a Google zone."""
    area, _, last = name.rpartition("-")
    is_aws = area.count("-") >= 1 and last[:-1].isdigit() and last[-1:].isalpha() and not area[-1].isdigit()
    return (is_aws and not name.startswith(_GOOGLE_ONLY)) or last.isdigit()


def _has_known_words(region: str, catalog: Catalog) -> bool:
    known = [name.rstrip("0123456789").split("-") for name in catalog.regions if is_region(name)]
    area, direction = region.rstrip("0123456789").split("-")
    return any(area == words[0] for words in known) and any(direction == words[1] for words in known)
