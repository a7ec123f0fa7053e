import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from ctx_mcp.cli import main
from tests.clients import cli, cli_json
from tests.context.conversations import call, lines, result, thought

MODEL = "claude-opus-4-8"
SYSTEM = 20_000


class Recording:
    """A Claude Code transcript, billed at one token for 3.5 bytes, with a warm cache."""

    def __init__(self, folder, model=MODEL, name="session"):
        self.path, self.model, self.name = folder / f"{name}.jsonl", model, name
        self.count, self.cached, self.context = 0, 0, SYSTEM
        self.row("user", "Fix the build.")

    def row(self, role, content, **fields):
        self.count += 1
        row = {
            "type": role,
            "sessionId": self.name,
            "uuid": f"{self.name}{self.count}",
            "timestamp": datetime.fromtimestamp(1_790_000_000 + self.count, UTC).isoformat(),
            "message": {"role": role, "content": content, **fields},
        }
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def step(self, output, thinking=0, answered=True, **arguments):
        name = f"{self.name}-call{self.count}"
        usage = {
            "input_tokens": 0,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.context - self.cached,
            "output_tokens": 26 + thinking,
        }
        reply = [*[thought(name)] * bool(thinking), call(name, **arguments)]
        self.row("assistant", reply, id=name, model=self.model, usage=usage)
        self.row("user", [result(name, output)] if answered else "Stop.")
        self.cached = self.context
        self.context += 51 + thinking + int(len(output) / 3.5)
        return self

    def steps(self, count, **options):
        for _ in range(count):
            self.step(lines(7_000), **options)
        return self


def run(*arguments):
    return CliRunner().invoke(main, ["replay", *map(str, arguments)])


def report(*arguments):
    done = run(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.output)


def test_pinned_costs_what_was_billed_and_no_store_is_made(tmp_path, home):
    recording = Recording(tmp_path).steps(3)
    found = report(recording.path)
    reads = SYSTEM + (SYSTEM + 2051)
    billed = (recording.cached * 6.25 + reads * 0.5) / 1e6
    assert found["modes"]["pinned"]["input_cost_usd"] == pytest.approx(billed, rel=0.001)
    assert found["fit"]["recorded_read_tokens"] == reads
    assert found["fit"]["requests_within_5_percent"] == 3
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("model", [MODEL, "claude-opus-5-5"])
def test_managed_beats_the_other_policies_on_a_long_loop(tmp_path, model):
    path = Recording(tmp_path).steps(100, thinking=300).path
    modes = report(path, "--system-tokens", 4000, "--model", model)["modes"]
    assert list(modes) == ["off", "auto", "pinned", "managed", "window", "rolling"]
    assert min(modes, key=lambda mode: modes[mode]["input_cost_usd"]) == "managed"
    assert modes["window"]["relative_cost"] > 1


def test_system_tokens_replace_the_recorded_size(tmp_path):
    off = report(Recording(tmp_path).steps(1).path, "--system-tokens", 4000)["modes"]["off"]
    assert off["input_tokens"] == 4000 + 20  # The prompt with its markup, and a stand-in tool.


def test_replay_and_explain_agree_that_a_huge_opening_is_no_system_prompt(tmp_path):
    recording = Recording(tmp_path)
    recording.context = 180_000  # As in a transcript that lost its beginning.
    path = recording.steps(1).path
    off = report(path, "--system-tokens", 4000)["modes"]["off"]
    assert off["input_tokens"] == pytest.approx(184_000, abs=10)
    cli("import", path)
    parts = cli_json("usage", "--explain")["explanation"]["parts"]
    assert parts[0]["key"] == "unrecorded"


def test_thinking_without_text_weighs_what_was_billed(tmp_path):
    recording = Recording(tmp_path).steps(40, thinking=5_000)
    modes = report(recording.path)["modes"]
    assert modes["pinned"]["cache_write_tokens"] == pytest.approx(recording.cached, rel=0.001)
    # It is thinking, not the user's words, so a window sheds it.
    assert modes["window"]["cache_write_tokens"] < 26 * (SYSTEM + 15 * 7_100)


@pytest.mark.parametrize(("used", "recoveries"), [("rare_name_77", 1), ("made_up_name", 0)])
def test_a_name_found_only_in_removed_text_costs_a_recovery(tmp_path, used, recoveries):
    listing = "\n".join(f"rare_name_{number}" for number in range(500))
    recording = Recording(tmp_path).step(listing).steps(60).step("ok", symbol=used).steps(1)
    modes = report(recording.path, "--system-tokens", 4000)["modes"]
    charged = {mode: totals["recoveries"] for mode, totals in modes.items()}
    removing = dict.fromkeys(["managed", "window", "rolling"], recoveries)
    assert charged == {"off": 0, "auto": 0, "pinned": 0, **removing}


@pytest.mark.parametrize(("options", "recoveries"), [([], 0), (["--strict"], 1)])
def test_strict_charges_for_a_removed_line_that_an_edit_quotes(tmp_path, options, recoveries):
    recording = Recording(tmp_path).step(lines(7_000, "verse")).steps(60)
    recording.step("ok", edits=[{"old_string": "  verse 99 of the output\n"}])
    recording.step("ok", old_string="a line that no result held").steps(1)
    modes = report(recording.path, "--system-tokens", 4000, *options)["modes"]
    assert (modes["managed"]["recoveries"], modes["pinned"]["recoveries"]) == (recoveries, 0)


def test_a_call_without_a_result_is_mended_and_a_copy_is_counted_once(tmp_path):
    path = Recording(tmp_path).step("", answered=False).steps(2).path
    (tmp_path / "copy.jsonl").write_bytes(path.read_bytes())
    found = report(tmp_path)
    assert [each["requests"] for each in found["conversations"]] == [3]
    assert found["skipped"] == {}


def test_a_result_whose_call_was_lost_is_replayed_as_text(tmp_path):
    recording = Recording(tmp_path).steps(1)
    recording.row("user", [result("lost", "late output")])
    found = report(recording.steps(1).path)
    assert ([each["requests"] for each in found["conversations"]], found["skipped"]) == ([2], {})


def test_the_text_says_that_it_is_a_simulation_and_what_it_skipped(tmp_path):
    Recording(tmp_path).steps(2)
    Recording(tmp_path, "claude-unheard-9", "other").steps(1)
    output = run(tmp_path, "--each").output
    assert output.startswith("Simulation of 2 recorded requests in 1 conversation.")
    assert "Skipped other: no price is known for claude-unheard-9" in output


def test_bad_input_gets_its_cause(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("Buy milk.")
    path = Recording(tmp_path, "gpt-5").steps(1).path
    for arguments, cause in [
        ([notes], "not JSON"),
        ([path], "--model"),
        ([path, "--model", "nonesuch"], "No price is known for nonesuch"),
        ([path, "--model", "gpt-5"], "Name a Claude model"),
    ]:
        done = run(*arguments)
        assert done.exit_code == 1
        assert cause in done.output
