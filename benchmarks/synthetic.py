"""Writes a repository of manifests with a history: `python -m benchmarks.synthetic FOLDER FILES COMMITS`.

Each application is a Deployment, a Service and a ConfigMap. Most commits bump an image; one in eight changes a
placement, and one in fifty a class that many applications share.
"""

import random
import subprocess
import sys
from pathlib import Path

CLASSES = 20
APART, TOGETHER = ("us-central1-b", "us-central1-c"), ("us-central1-a", "us-central1-ai1a")
HEAD = """apiVersion: {api}
kind: {kind}
metadata:
  name: {name}
  namespace: {team}
  labels:
    app.kubernetes.io/name: {name}
    app.kubernetes.io/managed-by: platform
"""
DEPLOYMENT = """spec:
  replicas: 3
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
    spec:
{placement}      containers:
{containers}"""
CONTAINER = """      - name: {role}
        image: images.example.com/{name}/{role}:v{version}
        resources:
          requests:
            cpu: 500m
            memory: 1Gi
        ports:
        - containerPort: 8000
        livenessProbe:
          httpGet:
            path: /live
            port: 8000
        env:
{env}"""
AFFINITY = """      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: topology.kubernetes.io/zone
                operator: In
                values:
                - {}
                - {}
"""
SELECTOR = "      nodeSelector:\n        cloud.google.com/compute-class: shared-{}\n"
CLASS = """apiVersion: cloud.google.com/v1
kind: ComputeClass
metadata:
  name: shared-{}
spec:
  priorities:
  - location:
      zones: [{}, {}]
"""


def application(number: int, placement: str, version: int) -> dict[str, str]:
    name, team = f"service-{number}", f"team-{number // 50}"
    env = "".join(f'        - name: OPTION_{n}\n          value: "{name}-{n}"\n' for n in range(12))
    containers = "".join(CONTAINER.format(role=role, name=name, version=version, env=env) for role in ("main", "mesh"))
    bodies = {
        ("apps/v1", "Deployment"): DEPLOYMENT.format(name=name, placement=placement, containers=containers),
        ("v1", "Service"): f"spec:\n  selector:\n    app: {name}\n  ports:\n  - port: 80\n    targetPort: 8000\n",
        ("v1", "ConfigMap"): "data:\n" + "".join(f'  upstream.{n}.url: "{name}-{n}.internal:80"\n' for n in range(36)),
    }
    return {
        f"apps/{team}/{name}/{kind.lower()}.yaml": HEAD.format(api=api, kind=kind, name=name, team=team) + body
        for (api, kind), body in bodies.items()
    }


def shared_class(number: int, zones: tuple[str, str]) -> dict[str, str]:
    return {f"platform/shared-{number}.yaml": CLASS.format(number, *zones)}


def write_repository(folder: Path, files: int, commits: int) -> Path:
    rng = random.Random(0)

    def zones(faulty: float) -> tuple[str, str]:
        return TOGETHER if rng.random() < faulty else APART

    placements = [
        rng.choices(["", AFFINITY.format(*zones(0.05)), SELECTOR.format(number % CLASSES)], [5, 3, 2])[0]
        for number in range(max(1, (files - CLASSES) // 3))
    ]
    parts = [shared_class(number, APART) for number in range(CLASSES)]
    parts += [application(number, placement, 0) for number, placement in enumerate(placements)]
    changed = {path: text for part in parts for path, text in part.items()}
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    with subprocess.Popen(["git", "-C", folder, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as git:
        for version in range(1, commits + 1):
            when = 1_767_225_600 + 600 * version
            git.stdin.write(f"commit refs/heads/main\ncommitter Benchmark <> {when} +0000\ndata 4\nEdit\n")
            git.stdin.writelines(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in changed.items())
            number, roll = rng.randrange(len(placements)), rng.random()
            if roll < 0.02:
                changed = shared_class(number % CLASSES, zones(0.3))
                continue
            if roll < 0.15:
                placements[number] = AFFINITY.format(*zones(0.3))
            changed = application(number, placements[number], version)
    subprocess.run(["git", "-C", folder, "reset", "-q", "--hard"], check=True)
    return folder


if __name__ == "__main__":
    write_repository(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
