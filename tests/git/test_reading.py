import os

import pytest

from tests.support.repos import GitRepo
from zonewarden.core.errors import ZonewardenError
from zonewarden.core.tree import MAX_FILE_BYTES, EntryKind, UnreadableFileError
from zonewarden.git.addresses import check_url, default_name, redact, refuse_secrets
from zonewarden.git.repository import Repository
from zonewarden.git.sources import open_revision, open_revisions
from zonewarden.git.tree import GitTree


def contents(tree):
    return {path: tree.read(path) for path in tree.entries}


def test_a_tree_that_moves_by_diffs_equals_a_fresh_listing(git_repo):
    one = git_repo.commit({"a.yaml": "1", "x": "file"})
    two = git_repo.commit({"a.yaml": "2", "x": None, "x/:y": "folder now"})
    empty = git_repo.commit({})
    with Repository(git_repo.path / ".git") as repository:
        tree, route = GitTree(repository), [one, two, empty, empty, one, two, one]
        changes = []
        for commit, changed in zip(route, tree.walk(route), strict=True):
            assert tree.entries == GitTree(repository, commit).entries
            changes.append(len(changed))
    assert changes == [2, 3, 0, 0, 3, 3, 3]


def test_a_walk_may_be_longer_than_a_pipe_holds(git_repo):
    route = [git_repo.commit({"a.yaml": "1"}), git_repo.commit({"a.yaml": "2"})] * 1500
    with Repository(git_repo.path / ".git") as repository:
        assert list(GitTree(repository).walk(route)) == [{"a.yaml"}] * len(route)


def test_a_folder_of_a_work_tree_gives_that_folder(git_repo):
    git_repo.commit({"top.yaml": "0"})
    git_repo.commit({"apps/web.yaml": "1\n", "apps2/x.yaml": "2"})
    with open_revisions(str(git_repo.path / "apps"), [None, "HEAD~1"]) as trees:
        assert list(map(contents, trees)) == [{"web.yaml": b"1\n"}, {}]


@pytest.mark.parametrize("ref", [None, "v1", "main~1", "sha"])
def test_any_kind_of_ref_can_be_read_from_a_url(git_repo, ref):
    old = git_repo.commit({"a": "old"})
    git_repo.git("tag", "-a", "-m", "One", "v1")
    git_repo.commit({"a": "new"})
    with open_revision(git_repo.path.as_uri(), old if ref == "sha" else ref) as tree:
        assert contents(tree) == {"a": b"old" if ref else b"new"}


@pytest.mark.parametrize("ref", ["nope", "", "--output=x", "HEAD~9", "main..main", "^main", "HEAD:a", "0" * 40, "a\0"])
def test_a_bad_ref_is_one_error(git_repo, ref):
    git_repo.commit({"a": "1"})
    with pytest.raises(ZonewardenError, match="has no branch, tag or commit"), open_revision(str(git_repo.path), ref):
        pass


def test_links_submodules_and_large_files(git_repo):
    (git_repo.path / "link").symlink_to("/etc/hostname")
    (git_repo.path / "module").mkdir()
    git_repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    git_repo.commit({"large": b"x" * (MAX_FILE_BYTES + 1), "small": "ok"})
    with open_revision(str(git_repo.path), None) as tree:
        assert (tree.entries["link"].kind, tree.read("link")) == (EntryKind.SYMLINK, b"/etc/hostname")
        for path, reason in [("module", "submodule"), ("large", "larger than")]:
            with pytest.raises(UnreadableFileError, match=reason):
                tree.read(path)
        assert tree.read("small") == b"ok"


def test_a_blob_that_a_partial_clone_lacks_is_not_fetched(git_repo, tmp_path):
    git_repo.commit({"a": "1"})
    git_repo.git("config", "uploadpack.allowFilter", "true")
    git_repo.git("clone", "-q", "--bare", "--filter=blob:none", git_repo.path.as_uri(), tmp_path / "partial")
    before = sorted((tmp_path / "partial").rglob("*"))
    with open_revision(str(tmp_path / "partial"), None) as tree, pytest.raises(UnreadableFileError, match="missing"):
        tree.read("a")
    assert sorted((tmp_path / "partial").rglob("*")) == before


def test_a_blob_with_the_wrong_bytes_is_not_believed(git_repo):
    git_repo.commit({"a": "1", "b": "2"})
    a, b = (git_repo.path / ".git/objects" / sha[:2] / sha[2:] for sha in git_repo.git("rev-parse", ":a", ":b").split())
    b.replace(a)
    with open_revision(str(git_repo.path), None) as tree, pytest.raises(UnreadableFileError, match="missing"):
        tree.read("a")


def test_a_forked_child_leaves_its_parents_reader_alone(git_repo):
    git_repo.commit({"a": "1", "b": "2"})
    with open_revision(str(git_repo.path), None) as tree:
        assert tree.read("a") == b"1"
        if (child := os.fork()) == 0:
            os._exit(int(tree.read("b")))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
        assert tree.read("a") == b"1"


def test_a_hooks_environment_does_not_choose_the_repository(git_repo, tmp_path, monkeypatch):
    git_repo.commit({"a": "1"})
    monkeypatch.setenv("GIT_DIR", str(GitRepo(tmp_path / "other").path / ".git"))
    with open_revision(str(git_repo.path), None) as tree:
        assert contents(tree) == {"a": b"1"}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("https://git.example/acme/deploy.git/", "acme/deploy"),
        ("git@git.example:acme/deploy.git", "acme/deploy"),
        ("ssh://git@git.example:2222/group/acme/deploy", "acme/deploy"),
        ("https://git.example/acme/shop/_git/deploy", "shop/deploy"),
        ("/srv/deploy/.git", "deploy"),
    ],
)
def test_default_names(source, name):
    refuse_secrets(source)
    assert default_name(source) == name


@pytest.mark.parametrize("url", ["ext::true", "-x:y", "ssh://-x/y", "ftp://git.example/x", "https://a\n/b"])
def test_what_git_would_run_or_misread_is_refused(url):
    with pytest.raises(ZonewardenError, match="neither a folder nor a Git URL"):
        check_url(url)


@pytest.mark.parametrize(
    "url",
    [
        "https://me:s3cret@git.example/a/b",
        "https://s3cret@git.example/a/b",
        "https://me:p/s3cret@x@git.example/a/b",
        "ssh://me:s3cret@git.example/a/b",
        "https://git.example/a/b?private_token=s3cret",
    ],
)
def test_secrets_in_a_url_are_refused_and_never_repeated(url):
    with pytest.raises(ZonewardenError, match="credential helper") as caught:
        refuse_secrets(url)
    assert "s3cret" not in str(caught.value) + redact(f"unable to access '{url}'", url)
    assert "git.example/a/b" in str(caught.value)
