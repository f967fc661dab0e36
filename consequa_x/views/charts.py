"""Altair charts of an actions frame. Each aggregates first, so it is as quick for a million rows as for ten."""

from typing import Any

import altair as alt
import pandas as pd

from consequa_x.frames.kind import STATES
from consequa_x.frames.rates import rates
from consequa_x.support.text import printable
from consequa_x.views import tallies
from consequa_x.views.palette import INK, MUTED, SERIES, TONES
from consequa_x.views.theme import themed

_WIDTH, _MOST_BARS = 340, 16
_SHARE = alt.Axis(format="%", tickCount=5)
_RATE_TOOLTIP: list[Any] = [alt.Tooltip("rate:Q", format=".1%"), "flagged:Q", "violated:Q", "actions:Q"]


def said_against_did(actions: pd.DataFrame) -> Any:
    """What was said, against what the system of record shows."""
    table = tallies.said_against_did(actions)
    rows = [{**row, "text": f"{TONES[row['tone']].mark} {row['actions']:,}"} for row in table.to_dict("records")]
    base = _chart(rows).encode(
        alt.X("state:N", sort=list(STATES), title=None, axis=alt.Axis(orient="top", labelAngle=0, domain=False)),
        alt.Y("said:N", sort=list(tallies.SAID), title=None, axis=alt.Axis(domain=False)),
        tooltip=["said:N", "state:N", "actions:Q"],
    )
    fills = [tone.fill if name == "high" else tone.tint for name, tone in TONES.items()]
    inks = ["white" if name == "high" else tone.ink for name, tone in TONES.items()]
    cells = base.mark_rect(cornerRadius=5, stroke="white", strokeWidth=3).encode(
        alt.Fill("tone:N", scale=alt.Scale(domain=list(TONES), range=fills), legend=None)
    )
    counts = base.mark_text(fontSize=13, fontWeight="bold").encode(
        alt.Color("tone:N", scale=alt.Scale(domain=list(TONES), range=inks), legend=None), text="text:N"
    )
    title = alt.Title("Said against did", subtitle="The agent's claim, or else the tool's last answer")
    return themed((cells + counts).properties(title=title, width=_WIDTH - 40, height=alt.Step(38)))


def findings(actions: pd.DataFrame) -> Any:
    """Actions by tool and cause, worst first."""
    return _finding_bars(tallies.findings(actions), "actions", "Findings by tool and cause")


def value_at_risk(actions: pd.DataFrame) -> Any:
    """The amounts that contracts name as `value`, summed by tool and cause."""
    table = tallies.findings(actions).query("value > 0").sort_values("value", ascending=False, kind="stable")
    return _finding_bars(table, "value", "Value at risk")


def trend(actions: pd.DataFrame) -> Any:
    """The share of actions that need attention, over time, with its interval."""
    period, unit = tallies.periods(actions)
    table = tallies.attention_rates(actions[period.notna()], period.dropna())
    rows = table.assign(group=[each.isoformat() for each in table["group"]]).to_dict("records")
    ticks = alt.Axis(grid=False, tickCount=6, format="%H:%M" if unit == "hour" else "%b %d")
    base = _chart(rows).encode(alt.X("group:T", title=None, scale=alt.Scale(type="utc"), axis=ticks))
    band = base.mark_area(opacity=0.15).encode(alt.Y("low:Q", title=None, axis=_SHARE), y2="high:Q")
    line = base.mark_line(point=True).encode(y="rate:Q", tooltip=_RATE_TOOLTIP)
    title = alt.Title(f"Needs attention, per {unit} (UTC)", subtitle="Share of actions, with a 95% interval")
    return themed((band + line).properties(title=title, width=_WIDTH + 60, height=200))


def attention_rates(actions: pd.DataFrame, by: str = "tool") -> Any:
    """The share of actions that need attention, by tool or by a label, with its interval."""
    table = tallies.attention_rates(actions, actions[by])
    return _rates(table, "flagged", "actions", f"Needs attention, by {_name(by)}", "actions")


def violation_rates(actions: pd.DataFrame, by: str = "tool") -> Any:
    """The share of settled actions that were violated, which includes calls that were openly refused."""
    table = rates(actions, by).query("settled > 0")
    table = table.assign(group=table.iloc[:, 0])
    return _rates(table, "violated", "settled", f"Violated, by {_name(by)}", "settled actions")


def _rates(table: pd.DataFrame, part: str, whole: str, title: str, of_what: str) -> Any:
    table = table.nlargest(_MOST_BARS, whole)
    names = [f"{_name(row['group'])} ({row[part]:,} of {row[whole]:,})" for row in table.to_dict("records")]
    rows = table[["rate", "low", "high", "flagged", "violated", "actions"]].assign(name=names).to_dict("records")
    heading = alt.Title(title, subtitle=f"Share of {of_what}, with a 95% interval")
    return themed(_intervals(rows, "rate", _SHARE, alt.value(SERIES[0]), _RATE_TOOLTIP).properties(title=heading))


def differences(left: pd.DataFrame, right: pd.DataFrame, by: str = "tool") -> Any:
    """How much more often the right side needs attention than the left, with an interval on each difference."""
    table = tallies.differences(left, right, by).dropna(subset="difference").head(_MOST_BARS)
    rows = table[["difference", "low", "high", "reading"]].assign(name=table["group"].map(_name)).to_dict("records")
    scale = alt.Scale(domain=list(tallies.READINGS), range=[TONES["high"].fill, TONES["none"].fill, MUTED])
    colour = alt.Color("reading:N", scale=scale, title=None)
    tooltip = [alt.Tooltip(f"{name}:Q", format="+.1%") for name in ("difference", "low", "high")]
    zero = _chart([{}]).mark_rule(color=INK, strokeDash=[3, 3]).encode(x=alt.datum(0))
    title = alt.Title("Needs attention: right less left", subtitle="Difference in shares, with a 95% interval")
    forest = _intervals(rows, "difference", alt.Axis(format="+%", tickCount=6), colour, tooltip)
    return themed((forest + zero).properties(title=title, width=_WIDTH + 160))


def _chart(rows: list[Any]) -> alt.Chart:
    return alt.Chart({"values": rows})


def _name(value: object) -> str:
    return printable(str(value))[:60]


def _finding_bars(table: pd.DataFrame, measure: str, title: str) -> Any:
    rows = []
    for rank, row in enumerate(table.drop(columns="cause").head(_MOST_BARS).to_dict("records")):
        # Two findings may have one name, so a bar is placed by its rank, which its label leaves out.
        tool = _name(row["tool"])
        rows.append({**row, "tool": tool, "name": f"{rank:02}{tool}: {row['finding']}"})
    names = alt.Axis(labelExpr="slice(datum.label, 2)", domain=False, labelLimit=320)
    base = _chart(rows).encode(
        alt.Y("name:N", title=None, axis=names),
        alt.X(f"{measure}:Q", title=None, axis=None),
        tooltip=["tool:N", "finding:N", "severity:N", "actions:Q"],
    )
    severities = alt.Scale(domain=list(TONES)[:3], range=[tone.fill for tone in TONES.values()])
    bars = base.mark_bar(cornerRadius=3).encode(alt.Color("severity:N", scale=severities, title=None))
    counts = base.mark_text(align="left", dx=5, color=INK).encode(alt.Text(f"{measure}:Q", format=",.2~f"))
    shown = f"The first {_MOST_BARS} of {len(table):,}" if len(table) > _MOST_BARS else "" if rows else "None"
    heading = alt.Title(title, subtitle=shown) if shown else title
    return themed((bars + counts).properties(title=heading, width=_WIDTH - 100, height=alt.Step(22)))


def _intervals(rows: list[Any], estimate: str, axis: alt.Axis, colour: Any, tooltip: list[Any]) -> Any:
    base = _chart(rows).encode(alt.Y("name:N", title=None, sort=None, axis=alt.Axis(domain=False)), color=colour)
    span = base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", title=None, axis=axis), x2="high:Q")
    point = base.mark_circle(size=90, opacity=1).encode(x=f"{estimate}:Q", tooltip=tooltip)
    return (span + point).properties(width=_WIDTH - 60, height=alt.Step(30))
