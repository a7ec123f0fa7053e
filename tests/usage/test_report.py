import os
from datetime import timedelta
from html.parser import HTMLParser

import pytest

from ctx_mcp.settings import load_settings
from ctx_mcp.text import layout
from tests.clients import cli, cli_json
from tests.transcripts import START, CodexThread
from tests.usage.metered import MeteredSession, build_log, planted


class Page(HTMLParser):
    def __init__(self, *arguments):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(cli("report", *arguments, "-o", "-").stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def marks(self, kind):
        return self.attributes.count(("class", f"mark {kind}"))


def test_a_session_shows_each_request_with_its_rebuilds_and_compactions(home):
    session, _ = planted(home)
    session.compact("s" * 14_000)
    session.work(2)
    page = Page(session.id)
    assert (page.tags.count("g"), page.marks("rebuild"), page.marks("compaction")) == (24, 1, 1)
    assert "Bash result: make all" in page.text and "idle: 47 min gap" in page.text
    assert layout.dollars(cli_json("usage", session.id)["totals"]["cost_usd"]) in page.text


def test_the_store_is_shown_by_day_project_and_model(home):
    planted(home)
    planted(home, project="/work/blog", start=START + timedelta(days=400))
    text = Page().text
    for grouping in ("day", "project", "model"):
        for group in cli_json("usage", "--group-by", grouping)["groups"]:
            assert group["key"] in text
            assert layout.dollars(group["totals"]["cost_usd"]) in text
    assert "/work/shop" not in Page("--since", "2027-06-01").text


def test_transcript_text_stays_text_and_nothing_is_fetched(home):
    markup = '"><script>a()</script><img src=x onerror=a()>{{7*7}}'
    key = "ghp_" + "A1" * 18
    session = MeteredSession(home, project=f"/work/{markup}")
    session.user(f"{markup} {key}")
    session.tool(markup, {"command": markup}, build_log())
    session.bash(f"login {key}", build_log())
    session.model, session.cached = markup, 0
    session.assistant("Done.")
    for page in (Page(session.id), Page()):
        assert markup in page.text and "ghp_" not in page.text + str(page.attributes)
        assert not {"script", "img", "link", "a"} & set(page.tags)
        assert not {"src", "href", "onerror"} & {name for name, _ in page.attributes}


def test_with_no_usage_or_no_price_it_says_so(home):
    assert "The store is empty" in Page().text
    thread = CodexThread(home)
    thread.user("Hello", model="house-model")
    assert "recorded no usage" in Page(thread.id).text
    thread.message("assistant", "Hi.")
    thread.usage()
    for page in (Page(thread.id), Page()):
        assert "No price is known for house-model" in page.text and "$" not in page.text


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_the_file_is_owner_only_even_if_it_was_there(home):
    file = home / "ctx-mcp-report.html"
    assert str(file) in cli("report").stdout
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    cli("report")
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_bad_request_leaves_files_as_they_are(home):
    session, _ = planted(home)
    (file := home / "old.html").write_text("old")
    assert "No session" in cli("report", "nope", "-o", file, status=1).stderr
    assert "Cannot write" in cli("report", "-o", home / "no" / "a.html", status=1).stderr
    assert "is the store" in cli("report", "-o", load_settings().store_path, status=1).stderr
    assert file.read_text() == "old"
    assert cli_json("usage", session.id)["totals"]["requests"] == 22
