import pytest

from ctx_mcp.text.names import is_file_name, names


def test_names_are_paths_and_identifiers_but_not_prose():
    found = names(r"See src/a.py, e.g. C:\Users\me. Then maxRetries of self.port at 9fceb02.")
    assert set(found) == {"src/a.py", "a.py", r"C:\Users\me", "maxRetries", "self.port", "9fceb02"}


@pytest.mark.parametrize(
    "name", ["Makefile", "Dockerfile", "a.c", "App.svelte", "cart.test.ts", ".eslintrc.json"]
)
def test_the_planner_and_the_briefing_know_the_same_files(name):
    assert is_file_name(name)
    assert name in names(f"Now edit {name}, please.")


@pytest.mark.parametrize("word", ["self.name", "Node.js", "_test.go", "1.2.3", "Profile"])
def test_what_only_looks_like_a_file_name(word):
    assert not is_file_name(word)
