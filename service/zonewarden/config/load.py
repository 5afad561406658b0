"""Reads a repository's configuration and combines it with the central policy."""

from collections.abc import Collection
from pathlib import Path

from zonewarden.config.central import CentralPolicy
from zonewarden.config.files import OutsideFiles, RepositoryFiles
from zonewarden.config.policy import OwnRules, Policy
from zonewarden.core.tree import Tree


def load_policy(
    tree: Tree,
    known_rules: Collection[str],
    config: Path | None = None,
    central: CentralPolicy | None = None,
    repo: str | None = None,
    remotes: Collection[str] = (),
    branch: str | None = None,
) -> Policy:
    """`config` stands in for the repository's own file; `repo` is its name in `central`. Raises `ConfigError`."""
    files = OutsideFiles(config, shown_as=config) if config else RepositoryFiles(tree)
    inputs = files.inputs if isinstance(files, RepositoryFiles) else ()
    root = files.configuration()
    if not root and central is None:
        return Policy(inputs=inputs, urls=remotes, branch=branch)
    # A scan with no configuration is spared the import of the validator.
    from zonewarden.config import sections
    from zonewarden.config.precedence import Precedence
    from zonewarden.config.schema import RepositoryFile

    central, file = central or CentralPolicy(), RepositoryFile.read(root)
    entries, precedence = central.entries_for(repo), Precedence(central, file)
    catalog = precedence.catalog(sections.read_catalog(file, central.catalog, files.open))
    central_clusters = [cluster for entry in entries for cluster in entry.clusters]
    clusters = precedence.clusters(sections.read_clusters(file.clusters, catalog), central_clusters)
    custom_rules = list(precedence.custom_rules(sections.read_custom_rules(file, known_rules)))
    rule_ids = {*known_rules, *(rule.id for rule in custom_rules)}
    levels, floors = precedence.levels(sections.read_levels(file, rule_ids))
    waivers = [waiver for entry in entries for waiver in entry.waivers]
    waivers += precedence.waivers(sections.read_waivers(file.waivers, rule_ids))
    exclude = [*central.exclude, *(pattern for entry in entries for pattern in entry.exclude)]
    return Policy(
        clusters=clusters,
        central_clusters=central.clusters,
        exclude=exclude if central.locked else [*exclude, *file.exclude],
        unreported=file.exclude if central.locked else (),
        levels={**central.levels, **levels},
        floors=floors,
        locked=central.locked,
        helm=dict.fromkeys(sections.read_helm(entry, [c.name for c in clusters]) for entry in file.helm),
        terraform=map(sections.read_terraform, file.terraform),
        urls=file.urls or remotes,
        branch=branch,
        waivers=[*central.waivers, *waivers],
        custom_rules=custom_rules,
        catalog=catalog,
        inputs=inputs,
        overruled=precedence.notes,
        own=OwnRules(levels, floors, tuple(custom_rules[len(central.custom_rules) :]), tuple(waivers)),
    )
