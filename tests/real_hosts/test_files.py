"""Each version that `file` gives is what the real host left on disk."""

import pytest

from tests.real_hosts.scripted_model import Patch, Shell, Tool
from tests.recall.files.editing import patch_text, texts

pytestmark = pytest.mark.hosts


def assert_versions_are_as_on_disk(host, steps):
    """Each step is an action, and the file that it changes or None."""
    on_disk = {file: [] for _, file in steps if file}

    def script():
        for action, file in steps:
            yield action
            if file:
                on_disk[file].append(file.read_bytes().decode())

    host.converse("Edit the files.", script())
    assert {file: texts(file) for file in on_disk} == on_disk


def test_claude_code(start_host, project):
    host = start_host("claude-code")
    host.allowed += ["Read", "Edit", "Write"]
    large, small, new = (project / name for name in ("large.txt", "small.txt", "new.txt"))
    # Claude Code leaves a file of this size out of its record of an edit.
    large.write_bytes("".join(f"\tline {n} says “hi”\n" for n in range(900)).encode())
    small.write_bytes("\ufeffa\nb\nc\nb x".encode())

    def edit(file, old, new, **more):
        given = {"file_path": str(file), "old_string": old, "new_string": new, **more}
        return Tool("Edit", given, ""), file

    steps = [(Tool("Read", {"file_path": str(file)}, ""), None) for file in (large, small)]
    steps += [
        edit(large, "line 5 says", "$& 5  \n\tand"),
        edit(large, "\tline 7 says “hi”", ""),
        edit(large, 'line 9 says "hi"', 'it\'s "bye"'),
        edit(large, "0 says", "0 said", replace_all=True),
        edit(small, "b", "", replace_all=True),
        edit(small, "x", "y\n"),
        edit(new, "", "a\n"),
        (Tool("Write", {"file_path": str(new), "content": "x\r\ny\r\n"}, ""), new),
        edit(new, "y", "y\nz"),
    ]
    assert_versions_are_as_on_disk(host, steps)


@pytest.mark.parametrize("name", ["codex", "codex-direct"])
def test_codex(start_host, project, name):
    (project / "sub").mkdir()
    file = project / "sub" / "a.txt"
    bodies = [
        "*** Add File: sub/a.txt\n+a\n+  b  \n+c\n+\n",
        "*** Update File: sub/a.txt\n@@\n a\n b\n+B\n",
        "*** Update File: sub/a.txt\n@@\n+end\n",
    ]
    steps = [(Patch(patch_text(body)), file) for body in bodies]
    steps.append((Patch(patch_text("*** Update File: sub/a.txt\n@@\n-absent\n+x\n")), None))
    in_shell = patch_text("*** Update File: a.txt\n@@\n-c\n+C\n")
    steps.append((Shell(f"cd sub && apply_patch <<'EOF'\n{in_shell}EOF"), file))
    assert_versions_are_as_on_disk(start_host(name), steps)
