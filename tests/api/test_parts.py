import time
from xml.etree import ElementTree

import pytest

from zonewarden.api.links import commit_url, line_url
from zonewarden.api.state import SlowAnswers
from zonewarden.output.chart import trend_chart


@pytest.mark.parametrize(
    ("source", "address"),
    [
        ("https://github.com/acme/deploy.git", "https://github.com/acme/deploy/commit/abc"),
        ("git@github.com:acme/deploy.git", "https://github.com/acme/deploy/commit/abc"),
        ("ssh://git@ssh.github.com:443/acme/deploy", "https://github.com/acme/deploy/commit/abc"),
        ("https://me@gitlab.example:8443/a/b/c/", "https://gitlab.example:8443/a/b/c/-/commit/abc"),
        ("https://git.example/acme/deploy", None),
        ("/srv/github.com/acme/deploy", None),
    ],
)
def test_commit_links(source, address):
    assert commit_url(source, "abc") == address


def test_a_path_in_a_link_is_quoted():
    assert line_url("git@github.com:a/b", "abc", "x/a #1.yaml", 7).endswith("/a/b/blob/abc/x/a%20%231.yaml#L7")


def test_only_slow_answers_are_kept():
    kept = SlowAnswers()
    assert [kept.get("quick", lambda: 1), kept.get("quick", lambda: 2)] == [1, 2]
    assert [kept.get("slow", lambda: time.sleep(0.3) or 1), kept.get("slow", lambda: 2)] == [1, 1]


def day(number, error, warning):
    counts = {"open": error + warning, "error": error, "warning": warning, "info": 0, "waived": 0}
    return {"date": f"2026-03-0{number}", "opened": 0, "closed": 0, **counts}


def test_the_chart_stacks_warnings_on_errors():
    chart = ElementTree.fromstring(trend_chart([day(1, 2, 0), day(2, 3, 4)]))
    assert chart.find("svg").get("viewBox") == "0 0 2 8"
    assert [path.get("d") for path in chart.iter("path") if path.get("fill") != "none"] == [
        "M0 8V6H1V5H2V8H1V8H0Z",
        "M0 6V6H1V1H2V5H1V6H0Z",
    ]


def test_the_chart_of_one_clean_day_has_a_scale():
    texts = [text.text for text in ElementTree.fromstring(trend_chart([day(1, 0, 0)])).iter("text")]
    assert texts[:5] == ["1", "2", "3", "4", "1 Mar"]
