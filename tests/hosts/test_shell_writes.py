import pytest

from ctx_mcp.hosts.shell_writes import shell_writes


@pytest.mark.parametrize(
    ("command", "named", "possible"),
    [
        ("sed -i '' -e 's/a/b.py/' x.py y.py", ["x.py", "y.py"], []),
        ("perl -pi -e 's/a/b/' x.py", ["x.py"], []),
        ("cd 'my app' && make 2>&1 | tee log.txt >/dev/null", ["my app/log.txt"], []),
        ('D=/tmp/a; cp "$D/x.py" src/', ["src/x.py"], []),
        ("git mv a.py b.py", ["a.py", "b.py"], []),
        ('bash -lc "echo x>a.py"', ["a.py"], []),
        ("Set-Content C:\\app\\a.py 'text'", ["C:/app/a.py"], []),
        ("find . -name '*.py' -exec sed -i s/a/b/ {} +", [], ["/*"]),
        ("git ls-files | xargs sed -i s/a/b/", [], ["*"]),
        ('rm "$f"', [], ["/*"]),
        ("git checkout HEAD -- a.py", [], ["a.py"]),
        ("git -C lib reset -q --hard", [], ["lib"]),
        ("npx prettier --config a.json --write src", [], ["."]),
        ("uv run ruff check --fix src/a.py", [], ["check", "src/a.py"]),
        ("npm run lint:fix", [], ["."]),
        ("python -m black .", [], ["."]),
        ("python3 - <<'EOF'\nopen('a.py', 'w')\nEOF", [], ["/*"]),
        ("go mod tidy", [], ["go.mod"]),
        (
            "sed -n 1,5p a.py; gofmt -l .; cargo fmt --check; git stash list; git merge-base a",
            [],
            [],
        ),
        ("git commit -m 'run black > a.py' # rm a.py", [], []),
        ("git commit -F - <<'EOF'\nrm a.py\nEOF", [], []),
        ("git switch -c fix; git restore --staged a.py; git rm --cached a.py", [], []),
    ],
)
def test_what_a_command_writes(command, named, possible):
    writes = shell_writes(command)
    assert [each.pattern for each in writes if each.is_named] == named
    assert [each.pattern for each in writes if not each.is_named] == possible


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("cat <<'EOF' > a\n$x\nEOF", "$x\n"),
        ("cat > a <<EOF\nx\nEOF\nmake", "x\n"),
        ("cat > a <<EOF\n$x\nEOF", None),
        ("cat >> a <<'EOF'\nx\nEOF", None),
        ("test -f a && cat > a <<'EOF'\nx\nEOF\ntrue", None),
    ],
)
def test_a_here_document_is_the_files_text_only_if_it_surely_arrives_unchanged(command, content):
    assert [each.content for each in shell_writes(command)] == [content]
