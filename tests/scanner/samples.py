"""Manifests with one known fault each, and the command that scans them."""

import json
import subprocess
import sys
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("zonewarden"))
CORRELATED, SINGLE = "ha-correlated-zones", "ha-single-zone"


def deployment(name, *zones, selector=None):
    term = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": zones}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}}
    placement = (
        f"affinity: {json.dumps({'nodeAffinity': required})}" if zones else f"nodeSelector: {{{selector or ''}}}"
    )
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  replicas: 3
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers: [{{name: app, image: app}}]
      {placement}
"""


def sound(name):
    return deployment(name, "us-central1-a", "us-central1-b")


def correlated(name):
    return deployment(name, "us-central1-a", "us-central1-ai1a")


def waiver(name, expires="2999-01-01"):
    return (
        f"waivers: [{{rule: {CORRELATED}, resource: Deployment/{name}, reason: r, owner: sre, expires: {expires}}}]\n"
    )


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def run(*words, **options):
    return subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, check=False, **options)


def found(*words, **options):
    """The rule, object and file of each finding, waived ones marked."""
    done = run("scan", *words, "--format", "json", **options)
    assert done.returncode in (0, 1), done.stderr
    return [
        (f["rule"], f["resource"] and f["resource"]["name"], f["path"], *["waived"] * f["waived"])
        for f in json.loads(done.stdout)["findings"]
    ]
