"""How the cost of a scan, and of one edit, grows with each thing that a repository can have many of."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.scanning import cost, scan_of
from benchmarks.synthetic import application
from zonewarden.config.policy import Policy
from zonewarden.core.tree import MemoryTree
from zonewarden.engine.evaluator import Evaluator

FEW, TIMES, RUNS = 100, 8, 3
Files = dict[str, str]

CLUSTER = """resource "google_container_cluster" "this" {{
  name                     = "{name}"
  location                 = "us-central1"
  remove_default_node_pool = true
}}
"""
POOL = """resource "google_container_node_pool" "this" {{
  name           = "{name}"
  cluster        = "{cluster}"
  location       = "us-central1"
  node_locations = ["us-central1-b", "us-central1-c"]
  node_config {{ machine_type = "n2-standard-8" }}
}}
"""
ARGO_CD = """apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: {name}, namespace: argocd}}
spec:
  destination: {{name: {cluster}}}
  source: {{repoURL: "https://example.com/acme/deploy", path: {folder}}}
"""
FLUX = """apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  path: ./{folder}
  sourceRef: {{kind: GitRepository, name: flux-system}}
"""
ON_POOL = "      nodeSelector:\n        cloud.google.com/gke-nodepool: {}\n"


def cluster(name: str) -> Files:
    return {f"infra/{name}/main.tf": CLUSTER.format(name=name) + POOL.format(name="general", cluster=name)}


def target(number: int, declaration: str, cluster: str) -> Files:
    """Makes a Kustomize root, and the object that deploys it."""
    files, name = application(number, ON_POOL.format("general"), 0), f"service-{number}"
    folder = Path(min(files)).parent
    return files | {
        f"{folder}/kustomization.yaml": f"resources: [{', '.join(Path(path).name for path in files)}]\n",
        f"clusters/{cluster}/{name}.yaml": declaration.format(name=name, cluster=cluster, folder=folder),
    }


def terraform_roots(number: int) -> Files:
    """Each root adds a pool to one cluster, and a workload selects it."""
    pool = {f"infra/pools/{number}/main.tf": POOL.format(name=f"pool-{number}", cluster="prod")}
    return cluster("prod") | pool | application(number, ON_POOL.format(f"pool-{number}"), 0)


def argo_cd_targets(number: int) -> Files:
    return cluster("prod") | target(number, ARGO_CD, "prod")


def flux_targets(number: int) -> Files:
    return cluster("prod") | target(number, FLUX, "prod")


def clusters(number: int) -> Files:
    """Each has a root of its own, and one target."""
    return cluster(f"prod-{number}") | target(number, ARGO_CD, f"prod-{number}")


def clusters_unbound(number: int) -> Files:
    """Nothing says which of the clusters each workload goes to."""
    return cluster(f"prod-{number}") | application(number, ON_POOL.format("general"), 0)


DIMENSIONS = (terraform_roots, argo_cd_targets, flux_targets, clusters, clusters_unbound)


def growth(repository: Path, scratch: Path) -> dict[str, float]:
    """Each ratio is of CPU time, less that of the smallest repository. In proportion it would be `TIMES`."""
    figures: dict[str, float] = {"times": TIMES}
    for one in DIMENSIONS:
        folders = [_write(scratch / f"{one.__name__}-{count}", one, count) for count in (1, FEW, FEW * TIMES)]
        rounds = [[cost(*scan_of(folder)).cpu_seconds for folder in folders] for _ in range(RUNS)]
        start, few, many = map(min, zip(*rounds, strict=True))
        figures |= {f"{one.__name__}_cpu_s": many, f"{one.__name__}_ratio": (many - start) / (few - start)}
    return figures


def edit(repository: Path, scratch: Path) -> dict[str, float]:
    """Gives the CPU time to evaluate an edit of one Deployment. It should be the same at both sizes."""
    return {f"{one.__name__}_{n}_ms": _edit_ms(_files(one, n)) for one in DIMENSIONS for n in (FEW, FEW * TIMES)}


def _edit_ms(files: Files) -> float:
    evaluator, policy, seconds = Evaluator(), Policy(), []
    evaluator.evaluate(MemoryTree(files), policy)
    for path in [path for path in files if path.endswith("deployment.yaml")][:20]:
        files[path] = re.sub(r"replicas: \d+", "replicas: 9", files[path])
        tree, start = MemoryTree(files), time.process_time()
        assert evaluator.evaluate(tree, policy, [path]).placements
        seconds.append(time.process_time() - start)
    return 1000 * statistics.median(seconds)


def _files(one: Callable[[int], Files], count: int) -> Files:
    return {path: text for number in range(count) for path, text in one(number).items()}


def _write(folder: Path, one: Callable[[int], Files], count: int) -> Path:
    for path, text in _files(one, count).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder
