"""Speed never changes an answer."""

import random

import pytest

from tests.rules.support import compute_class, deployment, job, manifest
from zonewarden.core.tree import MemoryTree
from zonewarden.engine import evaluator as evaluator_module
from zonewarden.engine import nearest
from zonewarden.engine.configuration import policy_for
from zonewarden.engine.evaluator import Evaluator
from zonewarden.model.cluster import Description, Match, named_clusters
from zonewarden.model.index import Index
from zonewarden.rules.registry import all_rules, checks_for

ZONES = ["us-central1-a", "us-central1-ai1a", "us-central1-b", "europe-west4-a", "${ZONE}"]
NAMES = ["web", "api"]
PATHS = [f"{folder}{name}.yaml" for folder in ("", "us/", "us/shop/", "eu/") for name in "abc"]
CONFIGS = [
    "clusters: [{name: us, paths: [us], region: us-central1, mode: autopilot, version: 1.33.1-gke.1}]",
    "clusters: [{name: us, paths: ['**'], mode: standard, complete: true, node_auto_provisioning: false}]",
    "clusters: [{name: us, paths: ['**'], region: us-central1}, {name: eu, paths: [eu], region: europe-west4}]",
    "exclude: [eu]\nrules: {ha-single-zone: error}",
    "custom_rules: [{id: two, match: {kinds: [Deployment]}, require: placement.failure_domains > 1}]",
]


def pod(rng):
    pick = rng.choice
    selectors = [
        f"topology.kubernetes.io/zone: '{pick(ZONES)}'",
        f"cloud.google.com/compute-class: {pick(NAMES)}",
        f"cloud.google.com/gke-nodepool: {pick(NAMES)}",
        f"cloud.google.com/reservation-name: {pick(NAMES)}",
        "cloud.google.com/machine-family: c4",
    ]
    extras = [
        "volumes: [{name: data, persistentVolumeClaim: {claimName: web}}]",
        "containers: [{name: app, resources: {limits: {nvidia.com/gpu: 2}}}]",
        "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, "
        f"whenUnsatisfiable: DoNotSchedule, labelSelector: {{matchLabels: {{app: {pick(NAMES)}}}}}}}]",
    ]
    return "\n".join(
        [f"nodeSelector: {{{', '.join(rng.sample(selectors, rng.randint(0, 2)))}}}", *rng.sample(extras, 1)]
    )


HPA = "minReplicas: 2\nmaxReplicas: 4\nscaleTargetRef: {kind: Deployment, name: %s}"
STORAGE = """apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: %s}
provisioner: pd.csi.storage.gke.io
allowedTopologies: [{matchLabelExpressions: [{key: topology.gke.io/zone, values: %s}]}]
"""
NAMESPACE = """apiVersion: v1
kind: Namespace
metadata: {name: default, labels: {cloud.google.com/default-compute-class: %s}}
"""
POOL = """nodeLocations: %s
nodeCount: 3
nodeConfig:
  machineType: %s
  reservationAffinity:
    {consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [%s]}
"""
RESERVATION = """zone: '%s'
specificReservationRequired: true
specificReservation: {count: 2, instanceProperties: {machineType: %s}}
"""


def document(rng):
    pick, name, other = rng.choice, rng.choice(NAMES), rng.choice(NAMES)
    zones, machine = rng.sample(ZONES, rng.randint(1, 2)), pick(["n2-standard-8", "g2-standard-4", "g2-standard-24"])
    cnrm, priority = "cnrm.cloud.google.com/v1beta1", f"{{machineType: {machine}, location: {{zones: {zones}}}}}"
    text = pick(
        [
            deployment(pod(rng), name, rng.randint(0, 3), other),
            deployment(pod(rng), name, 3),
            job(pod(rng), name),
            compute_class(f"priorities: [{priority}]", pick([name, "default"])),
            compute_class(f"priorities: [{{nodepools: [{other}]}}]", name),
            manifest("v1", "Service", name, f"selector: {{app: {other}}}"),
            manifest("autoscaling/v2", "HorizontalPodAutoscaler", name, HPA % name),
            manifest("argoproj.io/v1alpha1", "Rollout", name, f"replicas: 2\nworkloadRef: {{name: {other}}}"),
            manifest("v1", "PersistentVolumeClaim", "web", f"storageClassName: {name}"),
            STORAGE % (name, zones),
            NAMESPACE % name,
            manifest(f"container.{cnrm}", "ContainerCluster", "us", f"location: {pick(['us-central1', ZONES[3]])}"),
            manifest(f"container.{cnrm}", "ContainerNodePool", name, POOL % (zones, machine, name)),
            manifest(f"compute.{cnrm}", "ComputeReservation", name, RESERVATION % (pick(ZONES), machine)),
        ]
    )
    return text + "a: b: c\n" if rng.random() < 0.05 else text


CLUSTER = """resource "google_container_cluster" "main" {
  name     = "%s"
  location = "%s"
  cluster_autoscaling { enabled = true }
}
"""
TERRAFORM_POOL = """resource "google_container_node_pool" "%s" {
  name           = "%s"
  cluster        = google_container_cluster.main.name
  node_locations = ["%s"]
}
"""
IN_A_CLASS = deployment("nodeSelector: {cloud.google.com/compute-class: web}", "in-a-class")
REMOTE_MODULE = 'module "more" {\n  source = "git::https://example.com/gke-pools.git"\n}\n'


def terraform(rng, name):
    """Several roots are equally near to every manifest, and their clusters are often alike."""
    pools = [TERRAFORM_POOL % (pool, pool, rng.choice(ZONES[:3])) for pool in rng.sample(NAMES, rng.randint(0, 1))]
    cluster = CLUSTER % (name, rng.choice(["us-central1"] * 4 + ["europe-west4"]))
    cluster = rng.choice([cluster, cluster, cluster.replace("true", "false")])
    return "".join([cluster, *pools, *rng.choice([[], [], [REMOTE_MODULE]])])


def edited_sources(files, rng):
    """Edits Terraform roots, kustomizations and comments, and keeps the first objects of a file as they are."""
    files, roll, path, name = dict(files), rng.random(), rng.choice(PATHS), rng.choice("xyz")
    if roll < 0.25:
        files[f"infra/{name}/main.tf"] = terraform(rng, name)
    elif roll < 0.3:
        files.pop(f"infra/{name}/main.tf", None)
    elif roll < 0.4:
        resources = rng.sample(["a.yaml", "b.yaml", "https://example.com/base"], 2)
        files[f"{rng.choice(['us', 'us/shop', 'eu'])}/kustomization.yaml"] = f"resources: {resources}\n"
    elif roll < 0.5 and path in files:
        files[path] = files[path].replace("}\n", "} # Edited.\n")
    elif roll < 0.7 and path in files:
        files[path] += "---\n" + document(rng)
    else:
        files[path] = "---\n".join(document(rng) for _ in range(rng.randint(1, 3)))
    return files


def namespace(rng):
    labels = rng.choice(["", "", "team: a", *(f"cloud.google.com/default-compute-class: {name}" for name in NAMES)])
    name = rng.choice(["default", "default", "${NAME}"])
    return f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: '{name}', labels: {{{labels}}}}}\n"


def edited_surroundings(files, rng):
    """Keeps the workloads, and moves or edits what they all read: clusters, pools and namespaces."""
    if not files:
        files = {f"infra/{name}/main.tf": terraform(rng, name) for name in "xyz"}
        files |= {path: deployment(pod(rng), f"w{number}", 3) for number, path in enumerate(PATHS)}
        return files | {"class.yaml": compute_class("priorities: [{nodepools: [web]}]", "web")}
    files, roll = dict(files), rng.random()
    root, name = rng.choice([*((f"infra/{name}/main.tf", name) for name in "xyz"), ("us/shop/gke/main.tf", "near")])
    path = rng.choice(PATHS).replace(".yaml", "-more.yaml")
    if roll < 0.25 and root in files:
        files[root] = "# Shifted.\n" + files[root]
    elif roll < 0.35 and root in files:
        files[root] = files[root].replace(*rng.sample(ZONES[:3], 2))
    elif roll < 0.55:
        files[root] = terraform(rng, name)
    elif roll < 0.7:
        files.pop(rng.choice([path, "us/shop/gke/main.tf"]), None)
    else:
        files[path] = namespace(rng) if roll < 0.9 else document(rng)
    return files


def edited(files, rng):
    files, path, roll = dict(files), rng.choice(PATHS), rng.random()
    if roll < 0.1:
        files[".zonewarden.yaml"] = rng.choice(CONFIGS)
    elif roll < 0.2:
        files.pop(rng.choice([path, ".zonewarden.yaml"]), None)
    elif roll < 0.3 and path in files:
        files[rng.choice(PATHS)] = files.pop(path)
    elif roll < 0.4 and path in files:
        files[path] = "# Shifted.\n" + files[path]
    else:
        files[path] = "---\n".join(document(rng) for _ in range(rng.randint(1, 3)))
    return files


def state(evaluator, tree, changed=None):
    evaluation = evaluator.evaluate(tree, policy_for(tree), changed)
    return evaluation, (*evaluation[:3], evaluator.placements(), evaluator.objects(), evaluator.watched())


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 24))])
@pytest.mark.parametrize("edit", [edited, edited_sources, edited_surroundings])
def test_each_step_equals_a_cold_scan(seed, edit, monkeypatch):
    monkeypatch.setattr(evaluator_module, "_WORTH_FORKING", 20)
    rng, files, rules = random.Random(seed), {}, set()
    running, objects, placements = Evaluator(parallel=seed % 4 == 0), set(), {}
    for _ in range(60):
        before, files = files, edit(files, rng)
        changed = {path for path in {*before, *files} if before.get(path) != files.get(path)}
        step, whole = state(running, MemoryTree(files), changed if seed % 2 else None)
        assert whole == state(Evaluator(), MemoryTree(files))[1]
        assert not [gap for gap in step.coverage.gaps if "bug" in gap.reason]
        assert len({finding.fingerprint for finding in step.findings}) == len(step.findings)

        objects = objects - step.vanished | step.appeared
        placements = {key: record for key, record in (placements | step.placements).items() if record}
        assert (objects, placements) == (running.objects(), running.placements())
        assert {finding.object_key for finding in step.findings} <= objects
        rules |= {finding.rule for finding in step.findings}
    assert len(rules) > 3


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 24))])
def test_what_a_scan_leaves_out_changes_no_finding_and_no_placement(seed, monkeypatch):
    rng, shared, same_reads = random.Random(seed), [], Index.same_reads
    files = {f"infra/{name}/main.tf": CLUSTER % (name, "us-central1") for name in "xyz"} | {"web.yaml": IN_A_CLASS}
    for _ in range(8):
        tree = MemoryTree(files)
        monkeypatch.setattr(Index, "same_reads", lambda *_: None)
        _, solved = state(Evaluator(), tree)
        monkeypatch.setattr(Index, "same_reads", lambda *given: shared.append(same_reads(*given)) or shared[-1])
        assert state(Evaluator(), tree)[1] == solved
        findings, _, coverage, placements, *_ = state(Evaluator(is_compared=False), tree)[1]
        assert (findings, coverage, placements) == (tuple(f._replace(despite=()) for f in solved[0]), *solved[2:4])
        for _ in range(4):
            files = edited_sources(files, rng)
    assert any(shared)


def test_a_rule_that_reads_only_its_object_looks_nothing_up():
    rng, evaluator, ran = random.Random(0), Evaluator(), set()
    state(evaluator, MemoryTree({f"{number}.yaml": document(rng) for number in range(100)}))
    for context in evaluator.contexts():
        for subject in (context.entity, *getattr(context.entity, "specs", ())):
            for rule, check in checks_for(subject):
                if rule.reads_only_its_object:
                    context.index.start_reading()
                    list(check(subject, context))
                    assert not context.index.reads, rule.id
                    ran.add(rule)
    assert ran == {rule for rule in all_rules().values() if rule.reads_only_its_object}


def test_a_changed_cluster_is_the_only_one_that_is_solved_again(monkeypatch):
    files = {f"infra/{name}/main.tf": CLUSTER % (name, zone) for name, zone in zip("xyz", ZONES[2:4] * 2, strict=False)}
    files["web.yaml"] = IN_A_CLASS
    running, solved, solve = Evaluator(), [], nearest._if_it_can_run
    monkeypatch.setattr(nearest, "_if_it_can_run", lambda *given: solved.append(given[1].cluster_id) or solve(*given))
    state(running, MemoryTree(files))
    assert solved == ["x", "y"]
    state(running, MemoryTree(files | {"infra/y/main.tf": CLUSTER % ("y", "us-east1")}))
    assert solved == ["x", "y", "y"]


def with_two_clusters():
    roots = {name: CLUSTER % (name, region) for name, region in zip("xy", ["us-central1", "us-east1"], strict=True)}
    roots["x"] += TERRAFORM_POOL % ("web", "web", "us-central1-a")
    return {f"infra/{name}/main.tf": text for name, text in roots.items()} | {"app/web/web.yaml": deployment()}


BARE_NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata: {name: '%s'}\n"


@pytest.mark.parametrize(
    ("before", "edit", "expected"),
    [
        ({}, {"infra/x/main.tf": "# Shifted.\n" + with_two_clusters()["infra/x/main.tf"]}, []),
        ({}, {"infra/x/main.tf": with_two_clusters()["infra/x/main.tf"].replace("1-a", "1-b")}, ["x"]),
        ({}, {"app/b.yaml": BARE_NAMESPACE % "${NAME}"}, []),
        ({"a.yaml": BARE_NAMESPACE % "default"}, {"app/b.yaml": BARE_NAMESPACE % "default"}, []),
        ({"a.yaml": BARE_NAMESPACE % "default"}, {"app/b.yaml": NAMESPACE % "web"}, ["x", "y"]),
    ],
)
def test_only_a_change_of_meaning_solves_a_cluster_again(before, edit, expected, monkeypatch):
    files, running, solved, solve = with_two_clusters() | before, Evaluator(), [], nearest._if_it_can_run
    state(running, MemoryTree(files))
    cold = state(Evaluator(), MemoryTree(files | edit))[1]
    monkeypatch.setattr(nearest, "_if_it_can_run", lambda *given: solved.append(given[1].cluster_id) or solve(*given))
    assert state(running, MemoryTree(files | edit))[1] == cold
    assert solved == expected


def test_a_cluster_that_changed_while_another_was_nearer_is_solved_again():
    files, running = with_two_clusters(), Evaluator()
    nearer = {"app/web/gke/main.tf": CLUSTER % ("near", "us-west1")}
    moved = {"infra/x/main.tf": files["infra/x/main.tf"].replace("1-a", "1-b").replace('"web"', '"other"')}
    for step in (files, files | nearer, files | nearer | moved, files | moved):
        assert state(running, MemoryTree(step))[1] == state(Evaluator(), MemoryTree(step))[1]


def test_a_cluster_that_may_lack_pools_is_not_taken_for_one_that_has_all():
    matches = [Match([Description(name, has_all_pools=True)]) for name in "xy"]
    matches[1].may_lack_pools = True
    whole, partial = named_clusters(matches)
    assert whole.facts != partial.facts


def test_an_edit_checks_only_what_it_can_reach(monkeypatch):
    files = {
        f"{n}.yaml": deployment(f"nodeSelector: {{cloud.google.com/compute-class: c{n % 10}}}", f"w{n}")
        for n in range(100)
    }
    files["class.yaml"] = compute_class("priorities: [{machineFamily: n2}]", "c3")
    files |= {f"c{n}.yaml": compute_class("priorities: [{machineFamily: n2}]", f"c{n}") for n in range(10) if n != 3}
    running, checked, check = Evaluator(), [], evaluator_module.check_entity
    first, _ = state(running, MemoryTree(files))
    monkeypatch.setattr(
        evaluator_module,
        "check_entity",
        lambda views, *rest: checked.append(views[0].entity.resource.name) or check(views, *rest),
    )
    second, _ = state(running, MemoryTree(files | {"class.yaml": files["class.yaml"].replace("n2", "c3")}))
    assert sorted(checked) == sorted(["c3", *(f"w{n}" for n in range(3, 100, 10))])
    assert second.findings is first.findings


@pytest.mark.parametrize("folder", ["a", "z"])
def test_what_is_unknown_to_one_workload_does_not_depend_on_which_is_checked_first(folder):
    files = {"infra/x/main.tf": CLUSTER % ("x", "us-central1"), "m/n/web.yaml": deployment()}
    files |= {
        f"{folder}/b/c/broken.yaml": manifest("container.cnrm.cloud.google.com/v1beta1", "NodePool", "p", "a: b: c")
    }
    near = {f"{folder}/b/c/web.yaml": deployment()}
    apart = [
        state(Evaluator(), MemoryTree(files | more))[0].unknowns.inputs for more in ({}, near | {"m/n/web.yaml": ""})
    ]
    assert len({ids for side in apart for key, ids in side.items() if "Deployment" in key}) == 2
    assert state(Evaluator(), MemoryTree(files | near))[0].unknowns.inputs == apart[0] | apart[1]
