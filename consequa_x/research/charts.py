"""Charts of estimates and their intervals."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from consequa_x.research.results import Attribution
from consequa_x.support.text import printable
from consequa_x.views.palette import INK, MUTED, TONES

EFFECT_AXIS = "Change in the chance of a bad outcome"

_READINGS = {"harmed": TONES["high"].fill, "no effect shown": MUTED, "helped": TONES["none"].fill}


def effects_chart(result: Attribution, exact: Sequence[float] | None = None) -> alt.LayerChart:
    """Each effect with its interval. Exact values, if given, are drawn as ticks."""
    frame = result.to_frame()
    names = (
        result.subjects if result.about_context else [f"{step}. {each}" for step, each in enumerate(result.subjects)]
    )
    frame = frame[["effect", "low", "high"]].assign(subject=[printable(name)[:80] for name in names])
    if exact is not None:
        frame["exact"] = exact
    title = f"{result.method.replace('_', ' ').capitalize()}, with {result.confidence * 100:g}% intervals"
    return effect_layers(frame, "subject").properties(title=title)


def effect_layers(frame: pd.DataFrame, subject: str, width: int = 420) -> alt.LayerChart:
    """Rows with effect, low and high, coloured by what the interval shows."""
    reading = (
        pd.Series("no effect shown", frame.index).mask(frame["low"] > 0, "harmed").mask(frame["high"] < 0, "helped")
    )
    scale = alt.Scale(domain=list(_READINGS), range=list(_READINGS.values()))
    colour = alt.Color("reading:N", scale=scale, title=None)
    zero = alt.Chart().mark_rule(color=MUTED, strokeWidth=0.5).encode(x=alt.datum(0))
    layers = interval_layers(frame, "effect", subject, EFFECT_AXIS, colour)
    chart = alt.LayerChart(layer=[zero, *layers], data=frame.assign(reading=reading))
    return chart.properties(width=width, height=alt.Step(24))


def rates_chart(frame: pd.DataFrame, subject: str, axis: str) -> alt.LayerChart:
    """Rows with rate, low and high."""
    layers = interval_layers(frame, "rate", subject, axis, alt.value(INK))
    return alt.LayerChart(layer=layers, data=frame).properties(width=420, height=alt.Step(24))


def interval_layers(frame: pd.DataFrame, value: str, subject: str, axis: str, colour: Any) -> list[alt.Chart]:
    """A dot for `value` on a line from low to high, and a tick if the frame has exact values."""
    numbers = [name for name in (value, "low", "high", "exact") if name in frame]
    rows = alt.Chart().encode(
        y=alt.Y(f"{subject}:N", sort=list(frame[subject].unique()), title=None, axis={"labelLimit": 360}),
        tooltip=[f"{subject}:N", *(alt.Tooltip(f"{name}:Q", format=".3f") for name in numbers)],
    )
    layers = [
        rows.mark_rule(strokeWidth=2).encode(
            x=alt.X("low:Q", title=axis, axis={"tickCount": 6}), x2="high:Q", color=colour
        ),
        rows.mark_circle(size=70, opacity=1).encode(x=f"{value}:Q", color=colour),
    ]
    if "exact" in frame:
        layers.append(rows.mark_tick(color=INK, size=18, thickness=1.5, opacity=1).encode(x="exact:Q"))
    return layers
