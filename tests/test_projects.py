"""Search, usage, `forget` and exclusion agree on what a project is."""

import json
import os
import shutil
from hashlib import sha256

import pytest

from ctx_mcp.settings import settings_path
from tests.capture.commands import configure, ctx_mcp, posix_only, python
from tests.clients import cli, cli_json
from tests.exports import GeminiSession
from tests.sources.test_gemini import as_old_file
from tests.stores import assert_intact, contents, query
from tests.transcripts import ClaudeSession

SAME_FOLDERS = [
    ("C:\\Work\\Shop", "c:\\work\\shop"),
    ("C:/Work/Shop/", "\\\\?\\C:\\Work\\Shop"),
    ("/mnt/c/Work/Shop", "/mnt/c/work/shop"),
    ("/Users/dev/Shop", "/Users/dev/shop"),
    ("/srv/caf\u00e9", "/srv/cafe\u0301"),
]


def talk(home, folder, words="hello"):
    session = ClaudeSession(home, project=folder)
    session.user(words)
    session.assistant("ok")
    return session


def projects():
    groups = cli_json("usage", "--scope", "all", "--group-by", "project")["groups"]
    return {group["key"]: group["totals"]["requests"] for group in groups}


def exclude(*folders):
    configure(f"exclude_projects = {json.dumps(list(map(str, folders)))}")


@pytest.fixture
def shop(home):
    (home / "shop/.git").mkdir(parents=True)
    (home / "shop/api").mkdir()
    return home / "shop"


def worktree(main, folder, relative=False):
    """As `git worktree add` leaves it."""
    own = main / ".git/worktrees" / folder.name
    own.mkdir(parents=True)
    (folder / "api").mkdir(parents=True)
    named = os.path.relpath(own, folder) if relative else own.as_posix()
    (folder / ".git").write_text(f"gitdir: {named}\n", "utf-8")
    return folder


@pytest.mark.parametrize(("one", "other"), SAME_FOLDERS)
def test_spellings_of_a_folder_are_one_project(home, one, other):
    talk(home, one, "quince")
    talk(home, other, "quince")
    assert list(projects().values()) == [2]
    assert "2 whole sessions" in cli("forget", "--project", one).stdout
    assert b"quince" not in contents()


@pytest.mark.parametrize(("one", "other"), [*SAME_FOLDERS, ("*/Work/S*", "c:\\work\\shop\\api")])
def test_any_spelling_excludes_a_folder(home, one, other):
    exclude(one)
    talk(home, other)
    assert projects() == {}


def test_letter_case_parts_folders_where_the_system_does(home):
    talk(home, "/srv/Shop")
    talk(home, "/srv/shop")
    cli("forget", "--project", "/srv/Shop")
    assert projects() == {"/srv/shop": 1}


@pytest.mark.parametrize("relative", [False, True])
def test_worktrees_and_subfolders_belong_to_the_main_checkout(home, shop, monkeypatch, relative):
    fix = worktree(shop, home / "fix", relative)
    for folder in (shop, shop / "api", fix, fix / "api", home / "other"):
        talk(home, folder, f"quince in {folder}")
    assert projects() == {str(shop): 4, str(home / "other"): 1}
    for folder in (shop, fix / "api"):
        monkeypatch.chdir(folder)
        assert len(cli_json("search", "quince")["hits"]) == 4


def test_a_removed_worktree_stays_with_its_project(home, shop):
    talk(home, (fix := worktree(shop, home / "fix")) / "api")
    cli("sync")
    shutil.rmtree(fix)
    talk(home, fix / "docs")
    talk(home, shop / ".claude/worktrees/never-seen")
    talk(home, "/elsewhere/shop/.claude/worktrees/fix")
    assert projects() == {str(shop): 3, "/elsewhere/shop": 1}
    cli("export", "-o", home / "all.jsonl")
    cli("import", home / "all.jsonl", "--db", home / "other.db")
    assert cli_json("forget", "--project", shop, "--db", home / "other.db")["sessions"] == 3


def test_a_folder_that_is_reused_leaves_its_earlier_sessions_where_they_were(home, shop):
    talk(home, fix := worktree(shop, home / "fix"))
    cli("sync")
    shutil.rmtree(fix)
    talk(home, worktree(home / "blog", fix))
    assert projects() == {str(shop): 1, str(home / "blog"): 1}
    assert cli_json("forget", "--project", shop)["sessions"] == 1


def test_a_repository_around_the_home_folder_is_no_project(home):
    (home / ".git").mkdir()
    for name in ("notes", ".worktrees/fix"):
        (home / name).mkdir(parents=True)
    talk(home, home / "notes")
    talk(home, home / ".worktrees/fix")
    assert projects() == {str(home / "notes"): 1, str(home / ".worktrees/fix"): 1}


def test_forgetting_a_worktree_spares_the_rest_of_its_project(home, shop):
    folders = [shop, worktree(shop, home / "fix"), worktree(shop, home / "next")]
    for folder in folders:
        talk(home, folder)
    assert cli_json("forget", "--project", home / "fix")["sessions"] == 1
    assert projects() == {str(shop): 2}
    assert cli_json("forget", "--project", shop)["sessions"] == 2


@pytest.mark.parametrize("inner", ["", "api"])
def test_an_exclusion_covers_worktrees_also_once_they_are_removed(home, shop, inner):
    exclude(shop / inner)
    session = talk(home, (fix := worktree(shop, home / "fix")) / "api", "quince")
    ctx_mcp("run", *python("print('quince')"), cwd=fix / "api")
    cli("sync")
    shutil.rmtree(fix)
    session.user("quince again")
    assert projects() == {} and b"quince" not in contents()


def test_the_active_session_of_the_callers_own_worktree_is_meant(home, shop, monkeypatch):
    talk(home, shop)
    own = talk(home, fix := worktree(shop, home / "fix"))
    monkeypatch.chdir(fix / "api")
    assert cli_json("usage", "--scope", "session")["session"] == own.id


def visit(home, folder):
    session = talk(home, "/work/shop", "before")
    session.project = folder
    session.bash("cat salaries", "quince")
    session.project = "/work/shop"
    session.assistant("back")
    return session


def test_what_a_session_does_in_an_excluded_folder_is_not_stored_until_it_is_let_in(home):
    exclude("/work/payroll")
    session = visit(home, "/work/payroll/2026")
    cli("sync")
    session.user("after")
    assert projects() == {"/work/shop": 2}
    assert b"quince" not in contents() and b"salaries" not in contents()
    assert "before" in cli("summarize", session.id).stdout
    settings_path().unlink()
    assert projects() == {"/work/shop": 3}


def test_forgetting_a_project_reaches_the_sessions_that_visited_it(home):
    session = visit(home, "/work/payroll/2026")
    assert cli_json("forget", "--project", "/work/payroll")["entries"] == 2
    query("DELETE FROM files")
    assert projects() == {"/work/shop": 2} and b"quince" not in contents()
    assert "before" in cli("export", session.id).stdout
    assert_intact()


@pytest.mark.parametrize("newest", ["parent", "fork"])
def test_a_fork_does_not_store_the_history_of_an_excluded_project(home, newest):
    exclude("/work/payroll")
    parent = talk(home, "/work/payroll", "quince")
    fork = parent.fork(project="/work/shop")
    fork.user("medlar")
    os.utime((fork if newest == "parent" else parent).path, (1, 1))
    cli("sync")
    assert b"medlar" in contents() and b"quince" not in contents()


def hashed_gemini_session(home, folder):
    session = GeminiSession(home / "unread")
    session.user(f"quince in {folder}")
    as_old_file(session, home / ".gemini/tmp" / sha256(str(folder).encode()).hexdigest())


@pytest.mark.parametrize("pattern", ["shop", "sh*"])
def test_an_excluded_project_is_known_by_its_hash(home, shop, pattern):
    exclude(home / pattern)
    hashed_gemini_session(home, shop)
    hashed_gemini_session(home, home / "blog")
    [hit] = cli_json("search", "quince")["hits"]
    assert hit["snippet"].endswith("blog")


def test_a_project_is_forgotten_by_its_hash(home, shop):
    hashed_gemini_session(home, shop)
    assert cli_json("forget", "--project", shop)["sessions"] == 1


def test_a_submodule_in_a_worktree_is_the_main_checkouts(home, shop):
    (library := worktree(shop, home / "fix") / "lib").mkdir()
    (library / ".git").write_text(f"gitdir: {shop.as_posix()}/.git/worktrees/fix/modules/lib\n")
    (own := home / "lib-fix").mkdir()
    (own / ".git").write_text(f"gitdir: {shop.as_posix()}/.git/modules/lib/worktrees/lib-fix\n")
    talk(home, library)
    talk(home, own)
    assert projects() == {str(shop / "lib"): 2}


def test_a_bare_repository_in_the_home_folder_does_not_make_that_a_project(home):
    (dots := home / "dots").mkdir()
    (dots / ".git").write_text(f"gitdir: {home.as_posix()}/.dotfiles/worktrees/dots\n")
    talk(home, dots)
    assert projects() == {str(home / ".dotfiles"): 1}


def test_a_plain_folder_in_a_removed_worktrees_place_is_its_own_project(home, shop):
    exclude(shop)
    earlier = talk(home, fix := worktree(shop, home / "fix"), "quince")
    cli("sync")
    (fix / ".git").unlink()
    earlier.user("quince again")
    talk(home, fix)
    assert projects() == {str(fix): 1} and b"quince" not in contents()


@posix_only
def test_forgetting_through_a_link_covers_every_spelling(home, shop):
    (home / "link").symlink_to(shop)
    for folder in (home / "link", shop, worktree(shop, home / "fix")):
        talk(home, folder)
    assert cli_json("forget", "--project", home / "link")["sessions"] == 3


def test_a_project_that_was_forgotten_while_excluded_stays_out_when_it_is_let_in(home):
    exclude("/work/payroll")
    talk(home, "/work/payroll", "quince")
    cli("forget", "--project", "/work/payroll")
    settings_path().unlink()
    assert projects() == {}
