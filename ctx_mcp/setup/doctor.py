"""Checks the registrations, the store, the sources and the prices."""

import asyncio
import os
from importlib.metadata import version

from ctx_mcp.errors import CtxError, StoreError
from ctx_mcp.settings import Settings
from ctx_mcp.setup.catalog import SETUPS
from ctx_mcp.setup.checkup import Finding, check_host
from ctx_mcp.setup.launch import shell_line
from ctx_mcp.sources.formats import FORMATS
from ctx_mcp.store.files import files_with_bad_lines
from ctx_mcp.store.locks import waiting_at_most
from ctx_mcp.store.migrate import first_damage, migrate
from ctx_mcp.store.prices import keep_prices_current
from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.store.store import Store, open_store
from ctx_mcp.store.totals import sum_by
from ctx_mcp.sync.sync import Sync
from ctx_mcp.sync.watch import survey
from ctx_mcp.text import layout

_MOST_NAMED = 5


async def examine(settings: Settings) -> list[Finding]:
    checks = await asyncio.gather(
        *(asyncio.to_thread(check_host, host, settings) for host in SETUPS.values()),
        _examine_store(settings),
    )
    return [finding for findings in checks for finding in findings]


async def _examine_store(settings: Settings) -> list[Finding]:
    try:
        async with open_store(settings) as store:
            if damage := await first_damage(store.db):
                raise StoreError(
                    f"{store.path} is damaged: {layout.one_line(damage, 200)}. Move it aside to "
                    "start a new one; `sqlite3 FILE .recover` may salvage it."
                )
            with waiting_at_most():
                await store.write(migrate)  # It changes nothing, but shows that writing works.
            sources = await _check_sources(store)
            return [*await _check_store(store), *sources, await _check_prices(store)]
    except CtxError as error:
        return [Finding("problem", "Store", str(error))]


async def _check_store(store: Store) -> list[Finding]:
    status = store.path.stat()
    sessions = layout.count(await count_sessions(store.db, Scope()), "session")
    findings = [Finding("ok", "Store", f"{sessions} in {store.path}.")]
    if os.name == "posix" and status.st_mode & 0o077:
        mend = f"Run `{shell_line(['chmod', '600', str(store.path)])}`."
        findings.append(Finding("warning", "Store", "It is open to other users.", mend))
    return findings


async def _check_sources(store: Store) -> list[Finding]:
    sync = Sync(store)
    await sync.freshen()
    if sync.write_error:
        raise sync.write_error
    findings = _count_transcripts(store.settings)
    if sync.unread:
        text = f"{layout.count(len(sync.unread), 'file')} not read yet."
        findings.append(Finding("warning", "Sources", text, "Run `ctx-mcp sync`."))
    if sync.problems:
        text = f"Cannot read {_some([f'{path} ({why})' for path, why in sync.problems.items()])}."
        findings.append(Finding("problem", "Sources", text, "Make each readable, or remove it."))
    if skipped := await files_with_bad_lines(store.db):
        text = f"Skipped {layout.count(sum(skipped.values()), 'bad line')} in {_some([*skipped])}."
        mend = "The rest was read. If the count grows, the host's format changed: upgrade ctx-mcp."
        findings.append(Finding("warning", "Sources", text, mend))
    return findings


def _count_transcripts(settings: Settings) -> list[Finding]:
    transcripts = survey(settings).transcripts.values()
    findings = []
    for format in FORMATS:
        folders = list(format.folders(settings))
        if found := [each.stamp[0] for each in transcripts if each.format is format]:
            extent = f"{layout.count(len(found), 'file')}, {layout.size(sum(found))}"
            places = ", ".join(str(folder) for folder in folders if folder.is_dir())
            findings.append(Finding("ok", "Sources", f"{format.host}: {extent}, in {places}."))
        elif folders:
            text = f"{format.host}: no transcripts in {folders[0]}."
            mend = f"If they are elsewhere, name the host's folder in {settings.config_path}."
            findings.append(Finding("absent", "Sources", text, mend))
    return findings


async def _check_prices(store: Store) -> Finding:
    await keep_prices_current(store)
    by_model = await sum_by(store.db, "model", Scope())
    table = f"genai-prices {version('genai-prices')}"
    unpriced = [model for model, total in by_model.items() if total.unpriced]
    if not unpriced:
        return Finding("ok", "Prices", f"{table}. Every stored request has a price.")
    mend = (
        f'Upgrade genai-prices, or add [prices."{unpriced[0]}"] to {store.settings.config_path}, '
        "with input and output in dollars per million tokens."
    )
    return Finding("warning", "Prices", f"{table} has no price for {_some(unpriced)}.", mend)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
