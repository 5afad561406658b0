import json
import os
import pty
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.scanner.samples import COMMAND, SINGLE, correlated, found, run, sound, waiver, write
from tests.support.manifests import CORRELATED, deployment
from zonewarden.output.result import FORMATS
from zonewarden.scanner import ZonewardenError, scan

WEB = (CORRELATED, "web", "apps/web.yaml")


@pytest.fixture
def folder(tmp_path):
    files = {"apps/web.yaml": correlated("web"), "apps/cache.yaml": deployment("cache", "us-central1-f")}
    return write(tmp_path / "deploy", files)


def test_the_python_entry_point_gives_what_the_command_prints(folder):
    result = scan(folder)
    assert [(f.rule, f.primary.path, f.primary.line) for f in result.findings] == [
        (SINGLE, "apps/cache.yaml", 16),
        (CORRELATED, "apps/web.yaml", 16),
    ]
    assert [placement.failure_domains for placement in result.placements] == [1, 1]
    assert result.to_json() == json.loads(run("scan", "--format", "json", cwd=folder).stdout)
    with pytest.raises(ZonewardenError, match="No such file"):
        scan(folder / "missing")


@pytest.mark.parametrize(("level", "status"), [("error", 0), ("warning", 1), ("info", 1), ("never", 0)])
def test_the_exit_status_follows_fail_on_and_ignores_waived_findings(folder, level, status):
    write(folder, {".zonewarden.yaml": waiver("web")})
    assert run("scan", folder, "--fail-on", level).returncode == status


def test_an_expired_waiver_waives_nothing(folder):
    write(folder, {".zonewarden.yaml": waiver("web", expires="2020-01-01")})
    assert run("scan", folder).returncode == 1


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_input_gives_the_same_bytes_on_stdout_or_in_a_file(folder, tmp_path, format):
    write(folder, {"東京.yaml": correlated("tokyo")})
    ascii_locale = os.environ | {"PYTHONHASHSEED": "1", "PYTHONIOENCODING": "ascii"}
    printed = subprocess.run([COMMAND, "scan", folder, "--format", format], capture_output=True, env=ascii_locale)
    saved = run("scan", folder, "--format", format, "--output", tmp_path / "out")
    assert (printed.returncode, saved.returncode, saved.stdout) == (1, 1, "")
    assert (tmp_path / "out").read_bytes() == printed.stdout
    assert saved.stderr.startswith("2 errors, 1 warning in 3 workloads")


def test_a_lone_file_is_named_from_its_folder(folder):
    assert found(folder / "apps/web.yaml") == [(CORRELATED, "web", "web.yaml")]


def test_files_take_the_root_and_configuration_of_their_repository(folder):
    write(folder, {".zonewarden.yaml": waiver("web"), "other/api.yaml": correlated("api")})
    assert found("web.yaml", cwd=folder / "apps") == [(*WEB, "waived")]
    both = found("apps/web.yaml", "other/api.yaml", cwd=folder)
    assert both == [(*WEB, "waived"), (CORRELATED, "api", "other/api.yaml")]


def test_one_file_of_a_complete_cluster_is_not_the_whole_cluster(tmp_path):
    config = "clusters: [{name: prod, paths: ['**'], complete: true}]"
    web = deployment("web", compute_class="ours")
    write(tmp_path, {".zonewarden.yaml": config, "web.yaml": web})
    assert (run("scan", tmp_path).returncode, run("scan", tmp_path / "web.yaml").returncode) == (1, 0)


def test_a_folder_is_its_own_root_and_says_so_under_a_configuration(folder):
    write(folder, {".zonewarden.yaml": waiver("web")})
    done = run("scan", folder / "apps")
    assert done.returncode == 1
    assert ".zonewarden.yaml is above this folder" in done.stderr


@pytest.mark.parametrize("format", ["sarif", "github", "gitlab", "junit"])
def test_annotations_of_a_subfolder_have_paths_from_the_repositorys_root(git_repo, format):
    git_repo.commit({"deploy/apps/web.yaml": correlated("web")})
    text = run("scan", git_repo.path / "deploy", "--format", format).stdout
    assert text.count("deploy/apps/web.yaml") == text.count("web.yaml") > 0


def test_the_pre_commit_hooks_read_only_what_is_to_be_committed(git_repo):
    git_repo.commit({"web.yaml": sound("web"), ".gitignore": "build/\n"})
    write(git_repo.path, {"draft.yaml": correlated("draft"), "build/out.yaml": correlated("out")})
    hooks = re.findall(r"entry: zonewarden (.+)", (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    assert [run(*hook.split(), cwd=git_repo.path).returncode for hook in hooks] == [0, 0]
    git_repo.git("add", "draft.yaml")
    assert [run(*hook.split(), cwd=git_repo.path).returncode for hook in hooks] == [1, 1]


def test_standard_input(folder):
    write(folder, {"config.yaml": waiver("web")})
    assert found("-", input=correlated("web")) == [(CORRELATED, "web", "stdin.yaml")]
    assert run("scan", "-", "--config", folder / "config.yaml", input=correlated("web")).returncode == 0


def test_refs_bare_repositories_and_urls(git_repo, tmp_path):
    faulty = git_repo.commit({"apps/web.yaml": correlated("web")})
    git_repo.commit({"apps/web.yaml": sound("web")})
    write(git_repo.path, {"draft.yaml": correlated("draft")})
    bare = tmp_path / "bare.git"
    git_repo.git("clone", "-q", "--bare", ".", bare)
    assert found(git_repo.path) == [(CORRELATED, "draft", "draft.yaml")]
    assert found(git_repo.path, "--ref", "HEAD") == found(bare) == found(bare.as_uri()) == []
    assert found(git_repo.path, "--ref", "main~1") == found(bare.as_uri(), "--ref", faulty) == [WEB]
    assert found(git_repo.path / "apps", "--ref", faulty) == [(CORRELATED, "web", "web.yaml")]


def test_the_central_policy_knows_a_repository_by_name(folder, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("repos: [{name: deploy, clusters: [{name: prod, paths: ['**']}]}]")

    def clusters(*words, **options):
        result = json.loads(run("scan", folder, "--format", "json", *words, **options).stdout)
        return {placement["cluster"] for placement in result["placements"]}

    assert clusters("--policy", policy) == {"prod"}
    assert clusters(env=os.environ | {"ZONEWARDEN_POLICY_FILE": str(policy)}) == {"prod"}
    assert clusters("--policy", policy, "--repo", "another") == {None}


def test_it_says_why_a_waiver_of_a_locked_rule_does_nothing(folder, tmp_path):
    write(tmp_path, {"policy.yaml": f"locked: [{CORRELATED}]", "deploy/.zonewarden.yaml": waiver("web")})
    done = run("scan", folder, "--policy", tmp_path / "policy.yaml")
    assert done.returncode == 1
    assert done.stderr.startswith("zonewarden: .zonewarden.yaml:1")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["missing"], "cannot read missing"),
        (["apps", "apps/web.yaml"], "apps is a folder"),
        (["notes.txt"], "scan - < notes.txt"),
        (["-", "--since", "HEAD"], "standard input"),
        (["apps/web.yaml", "--ref", "HEAD"], "--ref takes one repository"),
        (["--ref", "no-such-ref"], "no-such-ref"),
        (["--since", "no-such-ref"], "no-such-ref"),
        (["--config", "missing.yaml"], "missing.yaml"),
        (["--policy", "missing.yaml"], "missing.yaml"),
        (["--output", "missing/out.json"], "cannot write missing/out.json"),
    ],
)
def test_bad_input_gets_one_sentence_and_status_2(git_repo, words, complaint):
    git_repo.commit({"apps/web.yaml": sound("web"), "notes.txt": ""})
    done = run("scan", *words, cwd=git_repo.path, input="")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr


def test_a_parent_that_ignores_its_children_changes_nothing(folder):
    write(folder, {f"more/{number}.yaml": correlated(f"web-{number}") for number in range(1100)})
    ignore = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    done = subprocess.run([COMMAND, "scan", folder, "--fail-on", "never"], capture_output=True, preexec_fn=ignore)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_reader_that_stops_early_changes_neither_status_nor_stderr(folder):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([COMMAND, "scan", folder], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(folder, no_colour, coloured):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    with subprocess.Popen([COMMAND, "scan", folder / "apps/cache.yaml"], stdout=theirs, env=env):
        first = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert first.startswith(b"\x1b[1;33mwarning" if coloured else b"warning")


def test_scanning_a_file_imports_nothing_heavy(folder):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "scan", folder / "apps/web.yaml"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"rich", "pydantic", "sqlalchemy", "git", "jinja2", "celery", "multiprocessing"}
