"""The cost report: one HTML file, with no script and nothing to fetch."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from ctx_mcp import __version__
from ctx_mcp.records import now
from ctx_mcp.store.sessions import Scope, sessions_by_id
from ctx_mcp.store.store import Store
from ctx_mcp.text import layout
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.usage import wording
from ctx_mcp.usage.audit import audit_usage
from ctx_mcp.usage.explanation import explain
from ctx_mcp.usage.report import charts
from ctx_mcp.usage.totals import Group, Grouping, UsageTotals, total_usage

_ENTRIES = 12


async def render_report(
    store: Store,
    scope: Scope,
    span: tuple[int, int],
    usage: UsageTotals,
    covers: str,
    notes: list[str],
) -> str:
    """`usage` is grouped by model."""

    async def groups(by: Grouping) -> list[Group]:
        return (await total_usage(store, scope, None, by, *span)).groups

    audit = await audit_usage(store, scope, *span)
    explanation = await explain(store, audit, _ENTRIES)
    days = await groups("day")
    is_session = scope.sessions is not None
    charted = await sessions_by_id(store.db, scope.sessions or explanation.sessions[:1])
    environment = Environment(
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "dollars": layout.dollars,
        "count": layout.count,
        "estimate": wording.estimate,
        "short": charts.short_number,
        "number": "{:,}".format,
        "percent": wording.percent,
        "masked": lambda text, limit=120: masked_line(text, limit),
    }
    folder = files(__name__)
    return environment.from_string((folder / "report.html.jinja").read_text("utf-8")).render(
        style=(folder / "report.css").read_text("utf-8"),
        wording=wording,
        version=__version__,
        made=layout.moment(now()),
        covers=covers,
        notes=notes,
        usage=usage,
        explanation=explanation,
        is_session=is_session,
        session=charted[0] if charted else None,
        context=charts.context_chart(audit.bills[0], explanation) if audit.bills else None,
        marked=charts.MARKED_ENTRIES,
        days=days,
        day_chart=charts.day_chart(days),
        projects=[] if is_session else await groups("project"),
        sessions=[] if is_session else await groups("session"),
    )


def _printable(value: object) -> object:
    """Names of models, tools and files come from transcripts too. Markup must stay markup."""
    return type(value)(without_controls(value)) if isinstance(value, str) else value
