from itertools import pairwise, permutations

import pandas as pd
import pytest

from consequa_x import load
from consequa_x.frames.rates import rate_differences, rates
from consequa_x.views import charts, tallies
from consequa_x.views.palette import DARK_TONES, TONES
from consequa_x.views.theme import to_svg
from tests.views.samples import every_scenario, shop

_CHARTS = [charts.said_against_did, charts.findings, charts.value_at_risk, charts.trend, charts.violation_rates]


def rows_of(chart):
    [rows] = chart.to_dict()["datasets"].values()
    return rows


def test_said_against_did_puts_each_action_in_one_cell():
    table = tallies.said_against_did(load(every_scenario()).actions)
    assert table[["said", "state", "actions", "tone"]].values.tolist() == [
        ["Agent: success", "satisfied", 4, "none"],
        ["Agent: success", "violated", 4, "high"],
        ["Agent: success", "unknown", 1, "unknown"],
        ["Agent: failure", "satisfied", 2, "high"],
        ["Agent: failure", "violated", 1, "none"],
    ]


def test_the_trend_shows_the_daily_rates():
    daily = rates(shop().actions, "day", of="flagged")
    assert [row["rate"] for row in rows_of(charts.trend(shop().actions))] == list(daily["flagged"] / daily["actions"])


@pytest.mark.parametrize("chart", _CHARTS)
def test_a_chart_aggregates_many_rows_and_draws_none(chart):
    many = pd.concat([shop().actions] * 40, ignore_index=True)
    assert len(rows_of(chart(many))) == len(rows_of(chart(shop().actions)))
    assert "<svg" in to_svg(chart(many))
    assert "<svg" in to_svg(chart(many.iloc[:0]))


def test_a_difference_is_called_only_when_its_interval_excludes_zero():
    actions = shop().actions
    sound = actions[actions["severity"] == "none"]
    readings = [tallies.differences(*sides)["reading"][0] for sides in permutations([sound, actions])]
    assert readings == ["right is worse", "right is better"]
    assert tallies.differences(actions, actions)["reading"][0] == "no clear difference"
    assert "right is worse" in to_svg(charts.differences(sound, actions))


@pytest.mark.parametrize("name", ["run", "rate", "flagged", "group", "low", "actions", "rate_left"])
def test_a_label_may_have_any_name(name):
    actions = shop().actions.rename(columns={"prompt_version": name})
    wanted = rates(shop().actions, "prompt_version")
    assert rates(actions, name).values.tolist() == wanted.values.tolist()
    assert list(rate_differences(actions, actions, name)["difference"]) == [0, 0]
    assert sorted(row["flagged"] for row in rows_of(charts.attention_rates(actions, name))) == sorted(wanted["flagged"])


def luminance(colour):
    channels = [int(colour[n : n + 2], 16) / 255 for n in (1, 3, 5)]
    return sum(weight * value**2.2 for weight, value in zip((0.2126, 0.7152, 0.0722), channels, strict=True)) + 0.05


def test_the_tones_can_be_told_apart_without_colour():
    greys = sorted(luminance(tone.fill) for tone in TONES.values())
    assert all(lighter / darker > 1.15 for darker, lighter in pairwise(greys))
    assert len({tone.mark for tone in TONES.values()}) == len(TONES)
    assert all(luminance(tone.tint) / luminance(tone.ink) >= 4.5 for tone in TONES.values())
    assert all(luminance(ink) / luminance(tint) >= 4.5 for _, ink, tint in DARK_TONES.values())
