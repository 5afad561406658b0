"""Links from a tracked repository to its pages on GitHub or GitLab."""

import re
from urllib.parse import quote

_HOST, _PROJECT = r"(?P<host>[a-z0-9.-]+)", r"(?P<project>[\w.-]+(?:/[\w.-]+?)+)(?:\.git)?/?"
_REMOTES = (
    re.compile(rf"(?P<scheme>https?)://(?:[^@/]+@)?{_HOST}(?P<port>:\d+)?/{_PROJECT}", re.IGNORECASE),
    re.compile(rf"ssh://(?:[^@/]+@)?{_HOST}(?::\d+)?/{_PROJECT}", re.IGNORECASE),
    re.compile(rf"(?:[^@/]+@)?{_HOST}:/?{_PROJECT}", re.IGNORECASE),
)


def commit_url(source: str, commit: str) -> str | None:
    project = _project_url(source)
    return project and f"{project}/commit/{commit}"


def line_url(source: str, commit: str, path: str, line: int) -> str | None:
    project = _project_url(source)
    return project and f"{project}/blob/{commit}/{quote(path)}#L{line}"


def _project_url(source: str) -> str | None:
    """Where the project's commits and files are. A self-hosted server is known by its product's name in the host."""
    found = next(filter(None, (remote.fullmatch(source) for remote in _REMOTES)), None)
    if found is None:
        return None
    parts = found.groupdict()
    host = parts["host"].lower().removeprefix("ssh.").removeprefix("altssh.")
    project = f"{parts.get('scheme', 'https')}://{host}{parts.get('port') or ''}/{parts['project']}"
    return f"{project}/-" if "gitlab" in host else project if "github" in host else None
