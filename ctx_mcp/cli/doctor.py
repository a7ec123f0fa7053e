"""`ctx-mcp doctor`."""

import sys

import click

from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.text import layout


@click.command("doctor")
@json_option
@with_settings
def doctor_command(settings: Settings, as_json: bool) -> None:
    """Check the hosts' set-up, the store, the sources and the prices.

    Says how to mend each fault. Exits with 1 if there is a problem.
    """
    import asyncio

    from ctx_mcp.setup.doctor import examine

    findings = asyncio.run(examine(settings))
    if as_json:
        print_json({"findings": findings})
    else:
        rows = []
        for finding in findings:
            rows.append([finding.status, finding.subject, finding.text])
            rows += [["", "", finding.mend]] if finding.mend else []
        print_text("\n".join(layout.table(rows[0], rows[1:], "<<<")))
    sys.exit(any(finding.status == "problem" for finding in findings))
