"""Tells what a user wrote from what hosts put into the user's turn."""

import re

_HOST_TAGS = (
    *("system-reminder", "task-notification", "teammate-message", "user-prompt-submit-hook"),
    *("local-command-[a-z]+", "bash-[a-z]+", "ide_[a-z_]+", "uploaded_files", "session_context"),
    *("environment_context", "user_instructions", "user_action", "user_shell_command", "skill"),
    *("subagent_notification", "turn_aborted", "recommended_plugins", "hook_prompt"),
    *("hook_context", "state_snapshot", "tool_response", "tool_result"),
)
# Only at the start of a line: in mid-sentence, the user is talking about the tag.
_TAGGED = re.compile(
    rf"(?:^|(?<=>))[ \t]*<({'|'.join(_HOST_TAGS)})[ >].*?(?:</\1>|\Z)", re.S | re.M
)
_HOST_OPENINGS = (
    "Caveat: The messages below were generated",
    "[Request interrupted by user",
    "This session is being continued from a previous",
    "Base directory for this skill:",
    "Stop hook feedback:",
    "# AGENTS.md instructions",
    "Another language model started to solve this problem",
    "This is the Gemini CLI. We are setting up the context",
    "System: Please continue.",
    "<task-notification>",  # The host goes on after the closing tag.
    "<returncode>",
    "<image name=",
    "</image>",
    "<command-name>",  # A command that the host runs itself, such as /clear.
)
_SLASH_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.S)
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_BEFORE_ATTACHED_FILES = "--- Content from referenced files ---"


def own_words(text: str) -> str:
    """What the user typed in this text of a user's turn; empty if the host wrote all of it."""
    text = text.strip()
    if "<" in text and not text.startswith(_HOST_OPENINGS):
        text = _TAGGED.sub("", text).strip()
    if text.startswith(_HOST_OPENINGS):
        return ""
    if text.startswith("<command-message>"):
        return " ".join(_SLASH_COMMAND.findall(text)).strip()
    return text.rpartition(_AFTER_EDITOR_CONTEXT)[2].partition(_BEFORE_ATTACHED_FILES)[0].strip()
