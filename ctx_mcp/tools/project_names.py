"""From a `project` argument, which is a folder or a name, to the projects that it means."""

import os
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.projects import Place, holds_home, keys_upwards, path_key, place_of
from ctx_mcp.store.folders import nearest_project, session_folders
from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.text import layout
from ctx_mcp.text.paths import is_absolute, path_names
from ctx_mcp.tools.tool import Call

_LONGEST = 4096
_SHORTEST_PART = 3
_LISTED = 8
_FOLDER_SHOWN = 200


class Projects(Struct):
    scope: Scope
    label: str
    notes: tuple[str, ...] = ()
    """Names the projects that are left out, although only punctuation sets their names apart."""

    @classmethod
    def at(cls, folder: str | None) -> "Projects":
        return cls(Scope(project=folder), f"project {folder}" if folder else "all sessions")


async def find_projects(call: Call, written: str) -> Projects:
    """A name covers every checkout that has it. A folder covers the project that it is in."""
    written = written[:_LONGEST].strip().encode(errors="replace").decode().replace("\0", " ")
    found = await _find(call, written)
    if found is None and call.sync:
        await call.sync.look(everywhere=True)
        await call.freshen()
        found = await _find(call, written)
    if found is None:
        known = list(dict.fromkeys(each for _, each in await session_folders(call.store.db)))
        raise CtxError("\n".join([*_unknown(written, known), *call.notes()]))
    return found


async def _find(call: Call, written: str) -> Projects | None:
    folder, here = os.path.expanduser(written), call.caller.folder
    if is_absolute(folder):
        return await _by_folder(call, folder)
    if named := _by_name(written, await session_folders(call.store.db)):
        return named
    # A mistyped name must not pass for a folder inside the caller's project.
    if written and here and os.path.isdir(folder := os.path.join(here, folder)):
        return await _by_folder(call, os.path.normpath(folder))
    return None


async def _by_folder(call: Call, folder: str) -> Projects | None:
    db = call.store.db
    # A caller on another machine learns nothing of this one's disk.
    place = place_of(folder) if call.caller.folder else Place(folder, folder, path_key(folder))
    upwards = keys_upwards(place.main_key)
    if project := await nearest_project(db, upwards[:1], by="key"):
        return Projects.at(project)
    for each in (place.project, folder):
        if await count_sessions(db, Scope(project=each)):
            return Projects.at(each)
    above = [key for key in upwards[1:-1] if not holds_home(key)]
    project = await nearest_project(db, above, by="key")
    return Projects.at(project) if project else None


def _by_name(name: str, folders: Sequence[tuple[str, str]]) -> Projects | None:
    """A project's own name comes first, and then that of a worktree or subfolder of one."""
    wanted = _names(name)
    endings = {each: _names(each)[-len(wanted) :] for each in {project for _, project in folders}}
    found = [project for _, project in folders if endings[project] == wanted] or [
        project for folder, project in folders if _names(folder)[-len(wanted) :] == wanted
    ]
    if not (wanted and found):
        return None
    first, *others = dict.fromkeys(found)
    label = f"project {first}"
    if others:
        label = f"project {layout.one_line(name, _FOLDER_SHOWN)} ({_listed([first, *others])})"
    letters = _letters(wanted)
    alike = sorted(each for each in endings.keys() - found if _letters(endings[each]) == letters)
    notes = (f"Not covered, though named alike: {_listed(alike)}.",) if alike else ()
    return Projects(Scope(project=first, more_projects=tuple(others)), label, notes)


def _unknown(written: str, known: Sequence[str]) -> list[str]:
    from difflib import get_close_matches

    problem = f"No project is named {written[:_FOLDER_SHOWN]!r}, or has that folder."
    if not known:
        return [f"{problem} No stored session has a folder."]
    wanted = _letters(_names(written)[-1:])
    names = {each: _letters(_names(each)[-1:]) for each in known}
    close = get_close_matches(wanted, set(names.values()), _LISTED, 0.7)
    near = [each for name in close for each in known if names[each] == name]
    if len(wanted) >= _SHORTEST_PART:
        near += [each for each in known if each not in near and wanted in _letters(_names(each))]
    heading = f"{problem} The {'nearest' if near else 'latest'} are:"
    return [heading, *(layout.one_line(each, _FOLDER_SHOWN) for each in (near or known)[:_LISTED])]


def _names(path: str) -> list[str]:
    return list(filter(None, path_names(normalize("NFC", path).casefold())))


def _letters(names: Iterable[str]) -> str:
    return "".join(filter(str.isalnum, "".join(names)))


def _listed(folders: Sequence[str]) -> str:
    shown = ", ".join(layout.one_line(each, _FOLDER_SHOWN) for each in folders[:_LISTED])
    return shown + f" and {len(folders) - _LISTED:,} more" * (len(folders) > _LISTED)
