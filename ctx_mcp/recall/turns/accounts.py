"""Other accounts of a turn's work: the host's summary, subagents' reports, approved plans."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctx_mcp.hosts.reports import REPORT, subagent_report
from ctx_mcp.recall.turns import Turn

_BEFORE_SUMMARY = re.compile(
    r"\A.*\nSummary:\n|\A(?:This session is being continued|Another language model)[^\n]*", re.S
)
_AFTER_SUMMARY = re.compile(r"^If you need specific details from before compaction", re.M)
_STATE_AT_THE_TIME = re.compile(
    r"^[#*\d. ]*(?:all user messages|pending|current (?:work|state)|(?:optional )?next steps?)",
    re.M | re.I,
)
_CODE_SECTION = re.compile(r"^3\. Files and Code Sections.*?(?=^4\. )", re.M | re.S)
_NO_REPORT_YET = ("Async agent launched", "<retrieval_status>", "{")
_TERSE = 300
_REPORT_OPENING = 700
"""Characters that are read of a report in an earlier turn."""


class Account(NamedTuple):
    source: str
    entry: str
    text: str
    is_retold: bool
    """The assistant's own messages cover the same work."""


def accounts_in(turn: Turn, *, is_latest: bool) -> Iterator[Account]:
    for entry in turn.own("summary")[-1:]:
        text = _CODE_SECTION.sub("", _BEFORE_SUMMARY.sub("", entry.text))
        # What it lists as pending is out of date once the work has gone on.
        is_current = is_latest and not any(each.call.at > entry.at for each in turn.actions)
        text = (_AFTER_SUMMARY if is_current else _STATE_AT_THE_TIME).split(text, 1)[0]
        has_history = turn.number > 1 or any(each.at < entry.at for each in turn.own("user"))
        yield Account("The host's summary", entry.id, text, has_history and not is_current)
    reports = []
    for action in turn.actions:
        if action.result is None or action.call.agent or action.ending != "done":
            continue
        if action.kind == "propose" and isinstance(plan := action.arguments.get("plan"), str):
            yield Account("The approved plan", action.call.id, plan, not is_latest)
        elif action.kind == "delegate" and not action.output.startswith(_NO_REPORT_YET):
            reports.append((action.result, action.output))
    for entry in turn.own("result"):
        if entry.tool == REPORT and (report := subagent_report(entry.text)):
            reports.append((entry, report.text))
    closing = turn.replies()[1] if reports else []
    told_at = max((each.at for each in closing if len(each.text) > _TERSE), default=-1)
    for entry, text in reports:
        # A full reply after a report has passed on what mattered in it.
        if entry.at > told_at:
            opening = text[: text.find("\n", _REPORT_OPENING) + 1] or text
            yield Account("A subagent's report", entry.id, text if is_latest else opening, False)
