import os

import pytest

from zonewarden.core import folder
from zonewarden.core.errors import ZonewardenError
from zonewarden.core.folder import FolderTree
from zonewarden.core.tree import MAX_FILE_BYTES, EntryKind, UnreadableFileError


def write(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(os.fsencode(path))


def test_lists_everything_but_git_in_order(tmp_path):
    write(tmp_path, "b.yaml", "a/名.yaml", ".git/config", "nested/.git", "nested/c.yaml")
    tree = FolderTree(tmp_path)
    assert list(tree.entries) == ["a/名.yaml", "b.yaml", "nested/c.yaml"]
    assert tree.read("a/名.yaml") == "a/名.yaml".encode()


def test_a_changed_file_has_another_version(tmp_path):
    write(tmp_path, "a.yaml", "b.yaml")
    before = FolderTree(tmp_path).entries
    (tmp_path / "a.yaml").write_text("something else")
    assert [path for path, entry in FolderTree(tmp_path).entries.items() if entry != before[path]] == ["a.yaml"]


def test_links_are_listed_and_never_followed(tmp_path):
    write(tmp_path, "outside/a.yaml", "repo/b.yaml")
    (tmp_path / "repo/link").symlink_to("../outside")
    tree = FolderTree(tmp_path / "repo")
    assert {path: entry.kind for path, entry in tree.entries.items()} == {
        "b.yaml": EntryKind.FILE,
        "link": EntryKind.SYMLINK,
    }
    assert tree.read("link") == b"../outside"
    for view in (tree, FolderTree(tmp_path / "repo", only="b.yaml")):
        assert view.find("link/a.yaml") is None
        assert view.find("../outside/a.yaml") is None


def test_unprintable_names_are_escaped_and_still_read(tmp_path):
    write(tmp_path, "a\n\udcff/b.yaml")
    assert FolderTree(tmp_path).read("a\\n\\udcff/b.yaml") == b"a\n\xff/b.yaml"


def test_what_cannot_be_read_says_why(tmp_path):
    write(tmp_path, "big.yaml", "gone.yaml")
    os.truncate(tmp_path / "big.yaml", MAX_FILE_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "module").mkdir()
    (tmp_path / ".gitmodules").write_text('[submodule "m"]\n\tpath = module\n')
    tree = FolderTree(tmp_path)
    assert tree.entries["module"].kind is EntryKind.SUBMODULE
    (tmp_path / "gone.yaml").unlink()
    reasons = {"big.yaml": "larger", "pipe.yaml": "regular", "module": "not checked out", "gone.yaml": "No such file"}
    for path, reason in reasons.items():
        with pytest.raises(UnreadableFileError, match=reason):
            tree.read(path)


def test_a_folder_that_cannot_be_listed_is_an_entry(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if path.endswith("closed/"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    write(tmp_path, "closed/a.yaml")
    # Permissions do not stop root, as whom tests may run.
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(UnreadableFileError, match="Permission denied"):
        FolderTree(tmp_path).read("closed")


def test_child_processes_list_what_one_process_does(tmp_path, monkeypatch):
    for number in range(100):
        write(tmp_path, f"{number}/a.yaml", f"{number}/b\n/c.yaml")
        os.mkfifo(tmp_path / f"{number}/pipe.yaml")
        (tmp_path / f"{number}/link").symlink_to("b\n")
    monkeypatch.setattr(folder, "_FOLDERS_PER_CHILD", 10)
    monkeypatch.setattr(folder, "cores", lambda: 3)
    tree = FolderTree(tmp_path, parallel=True)
    assert list(tree.entries.items()) == list(FolderTree(tmp_path).entries.items())
    for number in range(100):
        assert tree.read(f"{number}/b\\n/c.yaml") == f"{number}/b\n/c.yaml".encode()
        with pytest.raises(UnreadableFileError, match="regular"):
            tree.read(f"{number}/pipe.yaml")


def test_a_short_read_is_not_taken_for_the_end(tmp_path, monkeypatch):
    write(tmp_path, "longer.yaml")
    monkeypatch.setattr(os, "read", lambda descriptor, size, real=os.read: real(descriptor, 3))
    assert FolderTree(tmp_path).read("longer.yaml") == b"longer.yaml"


def test_only_lists_the_named_files_and_still_finds_others(tmp_path):
    write(tmp_path, "a/one.yaml", "two.yaml")
    tree = FolderTree(tmp_path, only=["a/one.yaml"])
    assert (list(tree.entries), tree.read("two.yaml")) == (["a/one.yaml"], b"two.yaml")


def test_a_missing_root_is_an_error(tmp_path):
    with pytest.raises(ZonewardenError, match="cannot be read"):
        len(FolderTree(tmp_path / "none").entries)
