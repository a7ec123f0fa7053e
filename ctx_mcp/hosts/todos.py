"""The assistant's to-do list, which hosts keep through tool calls."""

import re

from ctx_mcp.hosts.actions import Action

Todos = dict[str, tuple[str, str]]
"""Each item's title and status, by its number."""

CLOSED = ("completed", "cancelled", "deleted")
_TASK_NUMBER = re.compile(r"#(\w+)")


def todos_after(todos: Todos, action: Action, output: str) -> Todos | None:
    """None if the call left the list alone."""
    given = action.arguments
    if action.ending in ("failed", "refused"):
        return None
    if isinstance(listed := given.get("todos", given.get("plan")), list):
        return {str(number): _item(each) for number, each in enumerate(listed)}
    if action.tool == "TaskCreate" and (number := _TASK_NUMBER.search(output)):
        return todos | {number[1]: _item(given)}
    if action.tool == "TaskUpdate" and (task := str(given.get("taskId"))) in todos:
        title, status = todos[task]
        return todos | {task: (str(given.get("subject", title)), str(given.get("status", status)))}
    return None


def _item(item: object) -> tuple[str, str]:
    if not isinstance(item, dict):
        return str(item), "pending"
    titles = (item.get(key) for key in ("content", "step", "subject", "description"))
    return str(next(filter(None, titles), "")), str(item.get("status"))
