from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_mcp.text.grep import Grep


def expected_rows(lines, context):
    matches = [number for number, line in enumerate(lines, 1) if "x" in line]
    rows, last = [], None
    for number, line in enumerate(lines, 1):
        if any(abs(number - match) <= context for match in matches):
            gap = "--\n" if context and last and number > last + 1 else ""
            rows.append(f"{gap}{number}{':' if number in matches else '-'}{line}\n")
            last = number
    return "".join(rows)


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(
    lines=st.lists(st.sampled_from(["", "a", "b", "c", "x", "axa"]), min_size=1, max_size=14),
    context=st.integers(0, 3),
    block=st.integers(1, 14),
    ends_line=st.booleans(),
)
def test_blocks_of_any_size_give_what_grep_gives(lines, context, block, ends_line):
    grep, rows, offset = Grep("x", context), [], 0
    for start in range(0, len(lines), block):
        data = "".join(f"{line}\n" for line in lines[start : start + block]).encode()
        if start + block >= len(lines) and lines[-1] and not ends_line:
            data = data[:-1]
        rows += grep.feed(data, offset, start + 1)
        offset += len(data)
    assert b"".join(row.text for row in rows).decode() == expected_rows(lines, context)


def test_a_pattern_that_matches_nothing_in_particular_matches_each_line_once():
    rows = Grep("^", 0).feed(b"a\n\nb\n", 0, 1)
    assert [row.text for row in rows] == [b"1:a\n", b"2:\n", b"3:b\n"]
