"""What each study shows: a finding worded from its tables, a chart and a table."""

from collections.abc import Callable
from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from consequa_x.research.charts import effect_layers, interval_layers
from consequa_x.views.palette import INK, SERIES

Tables = dict[str, pd.DataFrame]

_FRESH, _OURS, _SHAPIQ = "fresh walks", "shared worlds", "tuned shapiq"


class Exhibit(NamedTuple):
    """One section of a report or a notebook."""

    name: str
    title: str
    finding: str
    chart: Any
    """An Altair chart, or None."""
    table: pd.DataFrame


def _replay(tables: Tables) -> list[Exhibit]:
    context, strategies = tables["context"], tables["strategies"]
    shown = context.replace({"method": {"leave_one_out": "leave-one-out", "context_shapley": "Shapley"}})
    found = [
        f"When {agent}, leave-one-out finds {_harmful(rows, 'leave-one-out')}; "
        f"Shapley finds {_harmful(rows, 'Shapley')}."
        for agent, rows in shown.groupby("agent", sort=False)
    ]
    recent = context.loc[context["most_recent"], "event_id"].iloc[0]
    twice = strategies.query("outcome == 'refunded twice' and low > 0").groupby("strategy", sort=False)["condition"]
    doubling = [f"'{strategy}' under {', '.join(conditions)}" for strategy, conditions in twice]
    flawless = [str(strategy) for strategy, worst in strategies.groupby("strategy")["rate"].max().items() if not worst]
    rates = interval_layers(strategies, "rate", "strategy", "Share of episodes", alt.value(SERIES[0]))
    return [
        Exhibit(
            "context",
            "Which context item causes the duplicate?",
            f"{' '.join(found)} Recency blames {recent} each time. Ticks mark the exact values.",
            _panels(effect_layers(shown, "event_id", width=300), shown, row="agent", column="method"),
            context.round(3),
        ),
        Exhibit(
            "strategies",
            "Which retry strategy refunds twice?",
            f"Refunded twice: {'; '.join(doubling) or 'none'}. Refunded exactly once in every episode: "
            f"{', '.join(map(repr, flawless)) or 'none'}. Ticks mark the exact values.",
            _panels(
                alt.LayerChart(layer=rates, data=strategies).properties(width=300, height=alt.Step(22)),
                strategies,
                row="condition",
                column="outcome",
            ),
            strategies.round(3),
        ),
    ]


def _shapley(tables: Tables) -> list[Exhibit]:
    savings, curves = tables["savings"], tables["curves"]
    savings = savings.assign(agent=savings["decisions"] + ", seeds " + savings["seeds"])
    discrete = savings.query("decisions == 'discrete'")
    against_shapiq = f" and {span(discrete['shapiq_saving'].dropna())} times fewer than tuned shapiq"
    names = {"rmse_saving": "Same RMSE as fresh walks", "width_saving": "Same width as fresh walks"}
    names["shapiq_saving"] = "Same RMSE as tuned shapiq"
    ratios = savings.melt(["game", "agent"], list(names), "measure", "saving").dropna().replace({"measure": names})
    dots = (
        alt.Chart(ratios, width=210, height=alt.Step(22))
        .mark_point(filled=True, size=60, opacity=0.9)
        .encode(
            x=alt.X("saving:Q", title="Times fewer calls").scale(type="log", nice=False, padding=8).axis(values=_TICKS),
            y=alt.Y("game:N", sort=None, title=None).axis(grid=True),
            color=alt.Color("agent:N", title=None),
            shape=alt.Shape("agent:N", title=None),
            column=alt.Column("measure:N", sort=list(names.values()), title=None),
            tooltip=["game", "agent", alt.Tooltip("saving:Q", format=".1f")],
        )
        .resolve_scale(x="independent")
    )
    columns = ["game", "agent", "runs", "rmse_saving", "rmse_saving_error", "width_saving", "shapiq_saving"]
    return [
        Exhibit(
            "savings",
            "Calls saved",
            f"On discrete decisions, the same RMSE takes {span(discrete['rmse_saving'])} times fewer calls than fresh "
            f"walks{against_shapiq if discrete['shapiq_saving'].notna().any() else ''}. Over all games, an equally "
            f"narrow valid interval takes {span(savings['width_saving'])} times fewer.",
            dots,
            savings[[*columns, "shapiq_best"]].dropna(axis=1, how="all").round(1),
        ),
        Exhibit(
            "error",
            "Error against calls",
            "Root mean squared error over steps and runs, against the exact values. Lower is better.",
            _curves(curves, {"rmse": _OURS, "fresh_rmse": _FRESH, "shapiq_rmse": _SHAPIQ}, "RMSE"),
            curves[["game", "calls", "runs", "rmse", "fresh_rmse", "shapiq_rmse"]].round(3),
        ),
        Exhibit(
            "width",
            "Interval width against calls",
            "Mean width of the 95% intervals. An effect lies between -1 and 1, so a width of 2 or more says nothing.",
            _curves(curves, {"width": _OURS, "fresh_width": _FRESH}, "Width"),
            curves[["game", "calls", "runs", "width", "fresh_width", "coverage"]].round(3),
        ),
    ]


def _calibration(tables: Tables) -> list[Exhibit]:
    games, rates = tables["games"], tables["rate_intervals"]
    total = games.select_dtypes("number").sum().astype(int)
    once = alt.Chart().transform_aggregate(rows="count()").transform_calculate(coverage="0.95")
    promise = once.mark_rule(color=INK, strokeDash=[4, 3])
    dots = (
        alt.Chart()
        .mark_point(filled=True, size=60, opacity=0.9)
        .encode(
            x=alt.X("coverage:Q", title="Coverage of the worst step")
            .scale(zero=False, nice=False, padding=20)
            .axis(format=".0%", tickCount=5),
            y=alt.Y("game:N", sort=list(games["game"].unique()), title=None).axis(grid=True),
            color=alt.Color("method:N", title=None),
            shape=alt.Shape("method:N", title=None),
            tooltip=["game:N", "method:N", "answered:Q", alt.Tooltip("coverage:Q", format=".1%")],
        )
    )
    lines = (
        alt.Chart()
        .mark_line(strokeWidth=1.2, clip=True)
        .encode(
            x=alt.X("rate:Q", title="True rate").axis(tickCount=4),
            y=alt.Y("coverage:Q", title="Coverage").scale(domain=[0.8, 1]).axis(format="%", tickCount=4),
            color=alt.Color("interval:N", title=None),
        )
    )
    answered = games.dropna(subset="coverage")
    coverage = answered[["game", "method", "answered", "coverage"]].astype({"answered": int, "coverage": float})
    least = rates.pivot_table("coverage", "interval", "trials", "min")
    errors = ["game", "method", "answered", "unusable_draws", "largest_bias", "rmse", "coverage", "joint_coverage"]
    blame = ["game", "method", "runs", "refused", "false_flags", "blamed", "blamed_right", "blamed_harmless"]
    return [
        Exhibit(
            "coverage",
            "Coverage",
            f"The worst step of each game was covered in {span(answered['coverage'] * 100)}% of runs. The dashed line "
            "is the promised 95%; a valid interval can fall a little short of it by chance.",
            alt.layer(promise.encode(x="coverage:Q"), dots, data=coverage).properties(width=420, height=alt.Step(20)),
            answered[[*errors, "width"]].round(3),
        ),
        Exhibit(
            "blame",
            "Blame, false flags and refusals",
            f"Of {total['runs']:,} runs, {total['refused']:,} were refused. Of the {total['answered']:,} others, "
            f"{total['false_flags']:,} flagged a step with no effect and {total['blamed']:,} blamed a step: the true "
            f"culprit in {total['blamed_right']:,}, a step that did no harm in {total['blamed_harmless']:,}, and "
            "another harmful step in the rest.",
            None,
            games[blame].fillna(0).astype(dict.fromkeys(blame[2:], int)),
        ),
        Exhibit(
            "rate_intervals",
            "Three intervals for a rate",
            "The lowest exact coverage, over true rates from 1% to 99%: "
            + ", ".join(f"{name} {value:.1%}" for name, value in least.min(axis=1).items())
            + ". The chart is cut off below 80%.",
            alt.layer(promise.encode(y=alt.Y("coverage:Q").scale(zero=False)), lines, data=rates)
            .properties(width=230, height=200)
            .facet(column=alt.Column("trials:O", title="Trials")),
            least.rename(columns="{} trials".format).reset_index().round(3),
        ),
    ]


EXHIBITS: dict[str, Callable[[Tables], list[Exhibit]]] = {
    "replay": _replay,
    "shapley": _shapley,
    "calibration": _calibration,
}

_TICKS = [1, 2, 3, 5, 10, 20, 30, 50, 100]


def _harmful(rows: pd.DataFrame, method: str) -> str:
    return " and ".join(rows.loc[(rows["method"] == method) & (rows["low"] > 0), "event_id"]) or "nothing"


def span(values: "pd.Series[float]") -> str:
    return f"{values.min():.3g} to {values.max():.3g}"


def _panels(chart: alt.LayerChart, frame: pd.DataFrame, row: str, column: str) -> alt.FacetChart:
    beside = alt.Header(labelAngle=0, labelAlign="left", labelFontWeight="bold")
    return chart.facet(
        row=alt.Row(f"{row}:N", sort=list(frame[row].unique()), title=None, header=beside),
        column=alt.Column(f"{column}:N", sort=list(frame[column].unique()), title=None),
    )


def _curves(curves: pd.DataFrame, estimators: dict[str, str], measure: str) -> alt.Chart:
    points = curves.melt(["game", "calls"], list(estimators), "estimator").dropna().replace({"estimator": estimators})
    budgets = sorted({round(calls, -1) for calls in curves["calls"]})
    chart: alt.Chart = (
        alt.Chart(points, width=320, height=220)
        .mark_line(point=True)
        .encode(
            x=alt.X("calls:Q", title="Policy calls").scale(type="log", nice=False, padding=12).axis(values=budgets),
            y=alt.Y("value:Q", title=measure).scale(type="log", nice=False, padding=12),
            color=alt.Color("estimator:N", title=None).scale(domain=list(points["estimator"].unique())),
            column=alt.Column("game:N", title=None),
            tooltip=["estimator", alt.Tooltip("calls:Q", format=".0f"), alt.Tooltip("value:Q", format=".3f")],
        )
    )
    return chart
