import pytest

from tests.searches import found, snippets
from tests.transcripts import ClaudeSession

pytestmark = pytest.mark.usefixtures("any_size")


def apart(home, *texts):
    """Each in a session of its own, where it has no neighbours."""
    for text in texts:
        ClaudeSession(home).user(text)


def test_more_and_rarer_words_rank_higher(home):
    apart(home, "redis evicts from the cache", "redis is up", *(f"cache {n}" for n in range(8)))
    assert snippets("cache redis")[:2] == ["redis evicts from the cache", "redis is up"]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("migrating databases", "the database migration"),
        ("what did we choose", "We chose Postgres"),
        ("为什么连接数据库会失败", "数据库的连接已经失败"),
        ("cafe menu", "Menu of the Café"),
    ],
)
def test_other_forms_of_the_words_match(home, query, text):
    apart(home, "what did we do", "无关的内容", text)
    assert snippets(query) == [text]


def test_the_snippet_is_where_the_words_stand_together(home):
    filler = "nothing\n" * 500
    session = ClaudeSession(home)
    session.bash("a", f"socket\n{filler}timeout\n{filler}timeout on the socket\n{filler}")
    ClaudeSession(home).bash("b", f"socket\n{filler}timeout\n{filler}")
    first, _ = found("socket timeouts")
    assert (first["line"], first["session"]) == (1003, session.id)


def test_a_question_finds_the_answer_that_repeats_none_of_its_words(home):
    session = ClaudeSession(home)
    session.assistant("Which port should the gateway use?")
    session.user("8443, always.")
    hits = found("What port does the gateway listen on?")
    assert [(hit["snippet"], hit["match"]) for hit in hits[1:]] == [("8443, always.", "nearby")]
    assert len(found("gateway port")) == 1


def test_neighbours_lift_an_entry_but_not_from_another_session(home):
    session = ClaudeSession(home)
    session.user("Now the invoices.")
    session.assistant("Rounding is half-even.")
    later = ClaudeSession(home, start=session.clock)
    later.user("Rounding is upwards.")
    hits = snippets("How are invoices rounded?")
    assert hits.index("Rounding is half-even.") < hits.index("Rounding is upwards.")


@pytest.mark.parametrize("query", ["deploy", "deploys failing", "why is the deploy failing"])
def test_a_word_that_is_common_elsewhere_does_not_starve_a_narrow_search(home, monkeypatch, query):
    (shop := home / "shop").mkdir()
    ours = ClaudeSession(home, project=shop)
    ours.tool("Read", {}, "deploy " + "and so on " * 300)
    ours.bash("x", "y")
    other = ClaudeSession(home, project="/work/other", start=ours.clock)
    for number in range(300):
        other.user(f"deploy {number} fails")
    assert [hit["tool"] for hit in found(query, "--tool", "Read")] == ["Read"]
    assert [hit["tool"] for hit in found(query, "--session", ours.id)] == ["Read"]
    monkeypatch.chdir(shop)
    assert [hit["tool"] for hit in found(query)] == ["Read"]
