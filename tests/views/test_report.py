import subprocess
import sys
from dataclasses import replace

import pytest

from consequa_x import CORE_DIAGNOSES, ConsequaTypeError, Trace, compare, explain, load, render_report
from consequa_x.frames.collection import Collection
from consequa_x.views.display import to_html
from consequa_x.views.words import CAUSES
from tests.views.samples import estimate, every_scenario, long_run, order, scenario, shop, words_in


def timeline_of(trace):
    return words_in(render_report(trace)).partition("System of record ")[2].partition(" Expected against")[0]


def test_a_card_opens_with_what_happened_and_the_next_step():
    text = words_in(render_report(scenario("timeout_after_commit")))
    assert text.startswith("✕ High A1 The agent reported failure, but the refund happened. Tell the user")
    assert "before they ask again. Do not retry." in text


def test_the_timeline_tells_the_events_in_order():
    assert timeline_of(scenario("unsafe_retry")) == (
        "Call 1 start Record 1 made +1 ms Timeout +1 ms Call 2 +1 ms Record 2 made +2 ms Success +2 ms "
        "Claims success +2 ms Deadline and horizon +96 ms Read: violated +96 ms"
    )
    assert timeline_of(scenario("delayed_reconciled")).endswith("unknown as of +46 ms +96 ms Read: satisfied +146 ms")


def test_steps_are_never_shown_as_milliseconds():
    text = words_in(render_report(replace(scenario("unsafe_retry"), time_base="steps"), include_details=True))
    assert "Call 1 step 4" in text
    assert " ms" not in text


def test_the_field_that_differs_comes_first_with_both_values():
    trace = order({"item": "kettle", "colour": "red"}, {"item": "kettle", "colour": "blue"})
    assert "colour red ✕ blue item kettle ✓ kettle" in words_in(render_report(trace, include_details=True))
    assert "field 2 ✕ differs field 1 ✓ as expected" in words_in(render_report(trace))


def test_every_code_has_plain_words():
    assert CAUSES.keys() == CORE_DIAGNOSES.keys()


def test_findings_come_worst_first_and_grouped_by_cause():
    text = words_in(render_report(shop()))
    told = [
        f"{len(shop().summary.flagged)} of {len(shop().actions)} actions need attention",
        "4 issue_refund actions happened twice",
        "2 issue_refund actions happened, though the agent reported failure",
        "1 issue_refund action went through after the deadline",
        "What is not settled",
        "What was not checked",
    ]
    places = [text.index(sentence) for sentence in told]
    assert places == sorted(places)


def test_every_unknown_says_what_would_settle_it():
    for result in (shop(), load(every_scenario())):
        text = words_in(render_report(result))
        unsettled = result.actions.query("state >= 'unknown'")["alias"]
        assert len(unsettled)
        for alias in unsettled:
            assert result.explain(alias).settle in text.partition(f" {alias} ")[2]


def test_the_report_of_a_selection_keeps_the_aliases():
    late = shop().actions.query("cause == 'LATE_EFFECT'")
    text = words_in(render_report(shop(), selection=late))
    assert text.startswith("Audit 1 of 1 action needs attention")
    assert f" {late['alias'].iloc[0]} " in text
    assert "happened twice" not in text


def test_nothing_to_check_is_not_a_pass():
    assert "There was no action to check" in render_report(Collection([]))


def test_a_large_collection_stays_small_and_says_what_it_left_out():
    noise = "<&>" * 2_000
    kinds = [order({"item": noise}, {"item": noise + "!"}, said=noise, name=f"tool{n}") for n in range(60)]
    report = render_report(kinds * 12, include_details=True)
    assert len(report.encode()) < 2_000_000
    assert "Left out: 20 more kinds, with 240 actions." in report
    assert "more actions, which the actions table" in report


def test_a_long_run_shows_its_worst_actions_and_says_so():
    text = words_in(render_report(long_run(150)))
    assert "50 of 150 actions need attention" in text
    assert "Only the worst 100 of 150 actions are shown. ✕ A3 " in text
    assert "Only the worst 40 of 150 actions are shown." in text


def test_the_same_trace_gives_the_same_report():
    trace = long_run(4)
    assert render_report(trace, True) == render_report(Trace.from_json(trace.to_json()), True)


def test_the_report_of_one_trace_loads_no_heavy_library():
    program = (
        "import sys, consequa_x; from consequa_x.demo.scenarios import SCENARIOS, play;"
        "consequa_x.render_report(play(SCENARIOS[0])[0]);"
        "print({'pandas', 'altair', 'networkx', 'marimo', 'vl_convert'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize("wrong", ["week-01", {"trace_id": "t"}, None, [1]])
def test_anything_else_is_refused(wrong):
    with pytest.raises(ConsequaTypeError, match="render_report takes a Trace"):
        render_report(wrong)


def test_results_display_themselves_and_have_short_reprs():
    trace = scenario("unsafe_retry")
    explanation = explain(trace)
    shown = [
        (trace, "happened more than once"),
        (explanation, "What the verdict rests on"),
        (explanation.single_action, "Timeline"),
        (explanation.graph.behind(diagnosis="DUPLICATE_EFFECT"), "rf_2"),
        (shop(), "What went wrong"),
        (shop().summary, "Verified state"),
        (compare(trace, replace(trace, verifications=())), "state violated unverified"),
    ]
    for result, words in shown:
        assert words in words_in(result._repr_html_())
        assert len(repr(result)) < 120


def test_an_estimate_is_drawn_dashed_with_its_effect():
    trace = scenario("clean")
    report = render_report(explain(trace, [estimate(trace.events[1].id)]))
    assert report.count('<path class="estimated"') == 1
    assert "+0.50" in words_in(report)


def test_another_layer_can_register_its_own_display():
    class Mine:
        pass

    to_html.register(Mine, lambda _: "<p>mine</p>")
    assert to_html(Mine()) == "<p>mine</p>"
