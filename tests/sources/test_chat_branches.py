"""The branch that a chat app shows, and the files that came with a message."""

import pytest

from tests.clients import cli
from tests.exports import claude_ai_chat, saved
from tests.stores import stored_entries

# Each message's parent, in order of time. The user edited both prompts.
TREE = {"Rye?": None, "RYE.": "Rye?", "Seeded?": "RYE.", "Sliced?": "RYE.", "Spelt?": None}


def chatgpt(kept, changed):
    mapping = {}
    for at, (words, parent) in enumerate(TREE.items(), 1_780_000_000):
        author = {"role": "assistant" if words.isupper() else "user"}
        message = {"author": author, "content": {"parts": [words]}, "create_time": at}
        mapping[words] = {"parent": parent, "message": message}
    about = {"id": "bread", "title": "Bread", "update_time": changed}
    return about | {"mapping": mapping, "current_node": kept}


def claude_ai(kept, changed):
    chat = claude_ai_chat(*TREE, id="bread") | {"name": "Bread", "updated_at": changed}
    for message, (words, parent) in zip(chat["chat_messages"], TREE.items(), strict=True):
        sender = "assistant" if words.isupper() else "human"
        message |= {"uuid": words, "parent_message_uuid": parent or "root", "sender": sender}
    return chat | {"current_leaf_message_uuid": kept}


@pytest.mark.parametrize("export", [chatgpt, claude_ai])
def test_the_summary_follows_the_branch_that_the_app_shows(home, export):
    shown = [["Rye?", "Seeded?"], ["Spelt?"], ["Rye?", "Sliced?"], ["Rye?", "Seeded?"]]
    for changed, prompts in enumerate(shown):
        cli("import", saved(home / f"{changed}.json", [export(prompts[-1], changed)]))
        summary = cli("summarize", "bread").stdout
        assert [words for words in TREE if "?" in words and words in summary] == prompts


def test_an_attachments_name_is_searchable_and_changes_no_id(home):
    chat = chatgpt("Seeded?", 0)
    cli("import", saved(home / "a.json", [chat]))
    before = {entry.id for entry in stored_entries("bread")}
    chat["mapping"]["Rye?"]["message"]["metadata"] = {"attachments": [{"name": "prices.xlsx"}]}
    cli("import", saved(home / "b.json", [chat]))
    [added] = (entry for entry in stored_entries("bread") if entry.id not in before)
    assert added.text == "[Attached: prices.xlsx]"
    assert "[Attached: prices.xlsx]" in cli("search", "xlsx", "--scope", "all").stdout
