"""What each option of `managed` is worth, on both halves of the corpus. It is a simulation.

    python benchmarks/managed_options.py CORPUS

The defaults were tuned on the sessions whose id does not start with an odd hexadecimal digit.
"""

import sys
from functools import partial
from pathlib import Path

from ctx_mcp.context.plan import Options
from ctx_mcp.pricing import PriceBook
from ctx_mcp.replay import replay
from ctx_mcp.replay.policies import POLICIES, Planned
from ctx_mcp.text import layout
from ctx_mcp.tools.fetch import fetch_definition

VARIANTS = {
    "defaults": {},
    "risk=1.2": {"risk": 1.2},
    "keep_open_thinking=True": {"keep_open_thinking": True},
    "fold=False": {"fold": False},
    "max_messages=30": {"max_messages": 30},
}


def relative_cost(conversations, name):
    costs = [each.input_cost_usd for each in conversations]
    return f"{sum(each[name] for each in costs) / sum(each['pinned'] for each in costs):.2f}"


def main(corpus):
    policies = {"pinned": POLICIES["pinned"]} | {
        name: partial(Planned, Options(mode="managed", fetch_tool=fetch_definition(), **changes))
        for name, changes in VARIANTS.items()
    }
    rows = []
    for system in (4000, None):
        report = replay([corpus / "public" / "claude-code"], PriceBook(), system, None, policies)
        held_out = [each for each in report.conversations if each.name[0] in "13579bdf"]
        tuned = [each for each in report.conversations if each not in held_out]
        rows += [
            [
                str(system or "recorded"),
                name,
                *(relative_cost(part, name) for part in (report.conversations, tuned, held_out)),
                f"{report.modes[name].worst_relative_cost:.2f}",
                str(report.modes[name].recoveries),
            ]
            for name in VARIANTS
        ]
    header = ["System", "Options", "All", "Tuned on", "Held out", "Worst", "Recoveries"]
    print("\n".join(layout.table(header, rows, "<<>>>>>")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
