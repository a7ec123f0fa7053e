import json
import random

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_mcp.text.digest import digest, gist
from ctx_mcp.text.stub import footer, stubbed_entry

ENTRY = "0123456789abcd"
NOUNS = ["cache", "ledger", "mailer", "order", "parser", "queue", "router", "tenant", "worker"]
CHATTER = (
    "Compiling {a}-error v0.{n}",
    "gcc -Werror -c {a}/error_{b}.c",
    "test_{a}_error_{b} PASSED",
    "{a}: 0 errors, {n} warnings",
    "ERROR {a}.{b}: connection reset, retrying in {n} s",
    "Error: could not send {a} metrics for {b}",
    "INFO {a} handled {n} items for {b}",
)


def chatter(count, seed=0):
    dice = random.Random(seed)
    return [
        dice.choice(CHATTER).format(a=dice.choice(NOUNS), b=dice.choice(NOUNS), n=number + 1)
        for number in range(count)
    ]


def buried(failure):
    return "\n".join([*chatter(1500), failure, *chatter(1500, seed=1), "the end"]) + "\n"


FAILURES = {
    "pytest": (">       assert total == 42\nE       assert 41 == 42", "assert 41 == 42"),
    "gcc": ("b.c:4:21: error: 'totl' undeclared\nmake: *** [b.o] Error 1", "'totl' undeclared"),
    "linker": ("b.c:4: undefined reference to `tally'\ncollect2: error: ld returned 1", "`tally'"),
    "rustc": ("error[E0308]: mismatched types\n --> src/lib.rs:6:3", "src/lib.rs:6:3"),
    "panic": ("thread 'main' panicked at src/main.rs:2:5:\nthe ledger is off", "ledger is off"),
    "node": ("TypeError: x is not a function\n    at main (app.js:1:7)", "x is not a function"),
    "traceback": (
        'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\nOverdrawn: by 3',
        "Overdrawn: by 3",
    ),
    "thread": (
        "Exception in thread Thread-1:\nTraceback (most recent call last):\n"
        + '  File "/usr/lib/python3/threading.py", line 9, in run\n    go()\n' * 4
        + "Overdrawn: by 3",
        "Overdrawn: by 3",
    ),
    "chain of causes": (
        "".join(
            f"{head}\n" + "\tat shop.Main.start(Main.java:1)\n" * 90
            for head in (
                "java.lang.RuntimeException: startup",
                "Caused by: java.lang.IllegalStateException: no bean",
                "Caused by: shop.BadPort: 80a",
            )
        ),
        "BadPort: 80a",
    ),
    "coloured": (
        "\x1b[1;31merror\x1b[0m\x1b[1m: no rule for docs\x1b[0m",
        "error: no rule for docs",
    ),
    "redrawn": ("10%\r55%\rfatal: early EOF\r   \r", "fatal: early EOF"),
    "late in a long line": ("cc " + "-Iinclude " * 400 + "fatal error: gone.h", "error: gone.h"),
}


@pytest.mark.parametrize("budget", [2000, 330])
@pytest.mark.parametrize(("failure", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_buried_cause_is_kept(failure, cause, budget):
    assert cause in digest(buried(failure), ENTRY, budget)


def test_a_cause_without_any_word_of_failure_is_kept_for_being_odd():
    assert "1501: Only 3 seats remain on board" in digest(
        buried("Only 3 seats remain on board"), ENTRY
    )


def test_lines_are_numbered_by_line_feeds_alone():
    log = buried("fatal: lost").replace("Compiling", "Com\x0cpi\u2028li\rng")
    lines = digest(log, ENTRY).splitlines()
    assert "1501: fatal: lost" in lines
    assert "3002: the end" in lines
    assert lines[-1] == footer(ENTRY, len(log.encode()), 3002)


def test_windows_line_ends_and_a_byte_order_mark_change_nothing():
    log = buried("fatal: lost")
    saved = "\ufeff" + log.replace("\n", "\r\n")
    assert digest(saved, ENTRY).splitlines()[:-1] == digest(log, ENTRY).splitlines()[:-1]


def test_repeats_are_folded_and_do_not_crowd_out_another_error():
    log = "".join(f"a.c:{n}:1: error: unknown type\n" for n in range(1, 901))
    result = digest(log + "z.c:1:1: error: stray token\n" + "done\n" * 50, ENTRY)
    assert "1: a.c:1:1: error: unknown type [×900]" in result
    assert "901: z.c:1:1: error: stray token" in result


def test_the_middle_of_a_huge_log_is_read():
    half = b"compiling one more of the very many files of this project\n" * 90_000
    assert "90001: fatal: lost" in digest(half + b"fatal: lost\n" + half, ENTRY)


def test_the_values_under_a_failure_are_kept():
    jest = (
        "  ✕ adds up\n"
        + "  ✓ other\n" * 40
        + "  ● adds up\n\n    expect(received).toBe(expected)\n"
    )
    assert "Received: 41" in digest(buried(jest + "\n    Expected: 42\n    Received: 41"), ENTRY)
    tap = "not ok 5 - adds\n  ---\n  error: |-\n    Values differ:\n\n    41 !== 42\n  code: 'X'"
    assert "41 !== 42" in digest(buried(tap), ENTRY)
    comments = "#   Failed test 'adds'\n#   at a.t line 1.\n#        got: '41'\n#   expected: '42'"
    assert "got: '41'" in digest(buried(comments), ENTRY)


def test_a_uniform_log_shows_where_its_pattern_changes_and_few_repeats():
    log = "".join(f"step {n} loss={'nan' if 900 < n < 2000 else n}\n" for n in range(1, 3000))
    lines = digest(log, ENTRY).splitlines()
    assert "901: step 901 loss=nan [×1,099]" in lines
    assert len(lines) < 16


def test_a_count_is_marked_as_a_lower_bound_where_lines_were_passed_over():
    assert "more [×9,000]" in digest("one more\n" * 9000, ENTRY)
    assert "+]" in digest("one more of the very many lines of this log\n" * 250_000, ENTRY)


def test_the_gist_of_a_digest_is_its_failure_or_else_its_first_line():
    assert gist(digest(buried("fatal: lost"), ENTRY)) == "1501: fatal: lost"
    assert gist(digest("hello\n" + "fine\n" * 900, ENTRY)) == "1: hello"


def test_one_long_line_shows_both_ends():
    result = digest("first " + "word " * 50_000 + "last", ENTRY)
    assert result.startswith("first word")
    assert "word last\n" in result


def test_json_gives_shape_counts_and_the_odd_item_under_paths_that_select_accepts():
    runs = [{"id": n, "status": "failed" if n == 321 else "ok"} for n in range(500)]
    document = {"total": 500, "test runs": runs}
    result = digest("\ufeff" + json.dumps(document, indent=1), ENTRY)
    assert 'JSON: {total: 500, "test runs": [500 items]}' in result
    assert '"test runs"[321]: {"id": 321, "status": "failed"}' in result
    assert '"test runs"[*].status: "ok" ×499, "failed" ×1' in result
    for row in result.splitlines()[1:-1]:
        assert jmespath.search(row.partition(": ")[0], document)


def test_a_log_inside_json_keeps_its_cause():
    result = digest(json.dumps({"exit": 1, "stdout": buried("fatal: lost")}), ENTRY)
    assert "The text of stdout:" in result
    assert "fatal: lost" in result


def test_a_table_gives_its_header_row_count_and_samples():
    rows = "".join(f'{n},"two\nlines, here",ok\n' for n in range(9000))
    result = digest("id,note,state\n" + rows, ENTRY)
    assert result.startswith("Table: 9,000 rows, 3 columns.")
    assert "1: id,note,state" in result


def test_a_table_shows_the_row_that_failed():
    rows = "".join(f"| job{n} | {'FAILED' if n == 777 else 'ok'} |\n" for n in range(2000))
    result = digest("| name | state |\n|---|---|\n" + rows, ENTRY)
    assert result.startswith("Table: 2,000 rows, 2 columns.")
    assert "780: | job777 | FAILED |" in result


def diff_of(name, lines):
    body = "--- looks like a header\n" + "+added\n" * lines
    return f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1,{lines} @@\n{body}"


def test_a_diff_gives_its_files():
    result = digest(diff_of("a.py", 400) + diff_of("b.py", 7), ENTRY)
    assert result.splitlines()[:-1] == [
        "Diff: 2 files, +407 -2. By line:",
        "1: a.py +400 -1",
        "406: b.py +7 -1",
    ]


SOURCE = "".join(f"def step_{n}(x):\n" + "    x = check(x, 'error')\n" * 30 for n in range(20))


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (SOURCE, "32: def step_1(x)"),
        (
            "".join(f"{n:6}\t{s}\n" for n, s in enumerate(SOURCE.split("\n"), 1)),
            "32: def step_1(x)",
        ),
        (
            "# Guide\n" + "".join(f"## Part {n}\n" + "Words.\n" * 90 for n in range(9)),
            "93: ## Part 1",
        ),
        (
            "<html><title>A &amp; B</title>" + ("<h2><b>Part</b></h2>" + "x" * 900) * 5,
            "<title> A & B",
        ),
    ],
    ids=["source", "numbered source", "markdown", "html"],
)
def test_documents_give_an_outline(text, row):
    assert row in digest(text, ENTRY)


@pytest.mark.parametrize(
    "before", [SOURCE, diff_of("a.py", 900), "id,name\n" + "1,a\n" * 900, '{"a": 1}\n' * 900]
)
def test_a_failure_after_another_kind_of_text_is_kept(before):
    crash = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'port'\n"
    assert "KeyError: 'port'" in digest(before + crash, ENTRY)


def test_binary_data_is_named_and_not_shown():
    assert digest(random.Random(0).randbytes(9000), ENTRY).startswith("Binary data")


PIECES = [
    "\n",
    "\r",
    "error: ",
    "a,b",
    '"',
    "{",
    "[",
    "]",
    "}",
    "1",
    " ",
    "é",
    "\ud800",
    "\x1b[",
    "\0",
]
PIECES += ["diff --git ", "@@ -1 +1 @@\n", "+", "## x\n", "def f():\n", "x" * 300, "|", "\t", ":"]
DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@settings(deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES)).map("".join) | st.binary() | DOCUMENTS.map(json.dumps),
    st.sampled_from([1, 1, 40, 3000]),
    st.integers(0, 2500),
)
def test_any_content_fits_its_budget_and_is_recognised_as_a_stub(content, times, budget):
    result = digest(content * times, ENTRY, budget)
    assert len(result) <= max(budget, len(result.split("\n")[-1]))
    assert stubbed_entry(result) == ENTRY
    assert result.encode()


@pytest.mark.parametrize("depth", [300, 100_000])
def test_deeply_nested_json_is_digested(depth):
    assert stubbed_entry(digest("[" * depth + " " * 3000 + "]" * depth, ENTRY)) == ENTRY


def test_two_pieces_of_one_long_line_may_be_equally_odd():
    pieces = [f"{words} ".ljust(64 * 1024, ".") for words in ("wry wolf hops", "shy lynx runs")]
    assert stubbed_entry(digest("".join(pieces) + "\nok" * 20, ENTRY)) == ENTRY
