import json
import os

import pytest

from tests.scanner.samples import correlated, run, sound, write
from tests.support.manifests import CORRELATED, deployment
from tests.support.pipeline import sync
from zonewarden.rules.registry import all_rules

FILES = {"web.yaml": correlated("web"), "api.yaml": sound("api"), "free.yaml": deployment("free")}


@pytest.mark.parametrize("zone", ["us-central1-a", "us-central1-ai1a"])
def test_an_ai_zone_and_its_parent_take_down_the_same_services(tmp_path, zone):
    assert run("outage", zone, write(tmp_path, FILES)).stdout.splitlines() == [
        "SERVICE         REPLICAS  ZONES                            DEFINED AT",
        "Deployment/web  3         us-central1-a, us-central1-ai1a  web.yaml:1",
        "",
        f"1 service loses every replica if the failure domain of {zone} fails; "
        "nothing known bounds the zones of 1 workload",
    ]


def test_a_harmless_outage_tells_what_was_not_read(tmp_path):
    write(tmp_path, FILES | {"broken.yaml": sound("x").replace("replicas: 3", "replicas: 3: 4")})
    lines = run("outage", "us-central1-b", tmp_path).stdout.splitlines()
    assert lines[0].startswith("not checked: broken.yaml:5")
    assert lines[-1].startswith("0 services lose")


def test_a_misspelt_zone_is_refused_but_another_clouds_is_answered(tmp_path):
    write(tmp_path, {"web.yaml": deployment("web", "eu-west-1a")})
    done = run("outage", "us-centra1-a", tmp_path)
    assert done.returncode == 2
    assert done.stderr.endswith("did you mean us-central1-a?\n")
    assert "Deployment/web" in run("outage", "eu-west-1a", tmp_path).stdout


def test_tracked_repositories_give_what_their_folders_give(database, settings, cli_env, git_repo):
    words, env = ("outage", "us-central1-a", "--format", "json"), os.environ | cli_env
    assert "no repository is tracked" in run(*words, env=env).stderr
    git_repo.commit(FILES)
    sync(database, settings, git_repo.path, team="shop")
    expected = json.loads(run(*words, git_repo.path).stdout)
    expected["items"][0] |= {"repo": "deploy", "team": "shop"}
    assert json.loads(run(*words, "--team", "shop", env=env).stdout) == expected


def test_rules_lists_every_rule_and_prints_a_page():
    assert [line.split()[0] for line in run("rules").stdout.splitlines()[1:]] == sorted(all_rules())
    assert [rule["id"] for rule in json.loads(run("rules", "--format", "json").stdout)["items"]] == sorted(all_rules())
    assert all_rules()[CORRELATED].page.strip() in run("rules", CORRELATED).stdout


def test_an_unknown_rule_gets_the_nearest():
    done = run("rules", "ha-corelated-zone")
    assert (done.returncode, done.stderr) == (
        2,
        f"zonewarden: there is no rule ha-corelated-zone; did you mean {CORRELATED}?\n",
    )
