import json
import zipfile

from tests.clients import cli
from tests.exports import chatgpt_chat, claude_ai_chat, saved
from tests.stores import query, stored_entries


def test_a_newer_zipped_export_adds_only_what_is_new(home):
    cli("import", saved(home / "conversations.json", [claude_ai_chat("Rye?", "Yes.")]))
    newer = [claude_ai_chat("Rye?", "Yes.", "Rye?"), claude_ai_chat("", id="emptied")]
    with zipfile.ZipFile(home / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("users.json", "[{}]")
        archive.writestr("data/conversations.json", json.dumps(newer))
    cli("import", home / "data.zip")
    assert [entry.text for entry in stored_entries("chat-about-rye")] == ["Rye?", "Yes.", "Rye?"]
    assert query("SELECT host, title FROM sessions") == [("claude.ai", "Rye")]


def test_claude_ai_tools_and_attachments(home):
    chat = claude_ai_chat("Sum this.", "")
    question, answer = chat["chat_messages"]
    question["attachments"] = [{"file_name": "a.csv", "extracted_content": "1,2"}]
    answer["content"] = [
        {"type": "thinking", "thinking": "Add."},
        {"type": "tool_use", "name": "repl", "input": {"code": "1+2"}},
        {"type": "tool_result", "name": "repl", "content": [{"type": "text", "text": "3"}]},
    ]
    cli("import", saved(home / "chat.json", chat))
    assert [(each.kind, each.tool, each.text) for each in stored_entries(chat["uuid"])] == [
        ("system", None, "[Attached: a.csv]\n1,2"),
        ("user", None, "Sum this."),
        ("thinking", None, "Add."),
        ("call", "repl", '{"code":"1+2"}'),
        ("result", "repl", "3"),
    ]


def test_chatgpt_branches_hang_from_their_parents(home):
    cli("import", saved(home / "conversations.json", [chatgpt_chat()]))
    question, abandoned, call, result, answer = stored_entries("sums")
    assert abandoned.parent == call.parent == question.id
    assert (result.tool, result.text, answer.parent) == ("python", "4", result.id)


def test_a_loop_of_parents_loses_nothing(home):
    chat = chatgpt_chat()
    chat["mapping"]["root"]["parent"] = "answer"
    cli("import", saved(home / "conversations.json", [chat]))
    assert len(stored_entries("sums")) == 5
