import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_mcp.setup import json_text
from ctx_mcp.setup.changes import changes

KEYS = st.sampled_from(["a", "b", "c", "//", '"/*', "é"])
VALUES = st.recursive(
    st.sampled_from([None, 7, "x", "http://x", "*/ ] }, \\"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
DOCUMENTS = st.dictionaries(KEYS, VALUES, max_size=4)
GAPS = st.sampled_from(["", "", " ", "\n  ", ' // a, "b }\n', "/* ], */", "\n// c\n\t"])


def edited(text, wanted):
    return json_text.edit(text, list(changes(json_text.parse_with_comments(text), wanted)))


@settings(deadline=None, database=None, max_examples=200)
@given(DOCUMENTS, DOCUMENTS, st.data())
def test_any_document_becomes_any_other_whatever_its_comments(old, new, data):
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|\w+|\S', json.dumps(old))
    text = "".join(data.draw(GAPS) + token for token in tokens) + data.draw(GAPS)
    assert json_text.parse_with_comments(edited(text, new)) == new


def test_an_addition_follows_the_files_indent_and_leaves_a_comment_with_its_line():
    text = '{\n\t"a": 1.50 // why\n}\n'
    added = edited(text, {"a": 1.5, "b": {"c": 2}})
    assert added == '{\n\t"a": 1.50, // why\n\t"b": {\n\t\t"c": 2\n\t}\n}\n'
    assert edited(added, {"a": 1.5}) == text


def test_a_removal_keeps_the_comments_around_it():
    text = '{\n  // first\n  "a": 1,\n  // second\n  "b": 2\n}'
    assert edited(text, {"b": 2}) == '{\n  // first\n  // second\n  "b": 2\n}'


def test_a_file_of_only_comments_keeps_them():
    assert edited("// mine", {"a": 1}) == '// mine\n{\n  "a": 1\n}\n'
