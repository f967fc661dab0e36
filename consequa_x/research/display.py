"""How estimates show themselves in a notebook."""

import pandas as pd
from markupsafe import Markup

from consequa_x.blames import Blame, Estimate
from consequa_x.explanation import CORE_DIAGNOSES
from consequa_x.research.charts import effect_layers, effects_chart, rates_chart
from consequa_x.research.logged.what_if import WhatIf
from consequa_x.research.results import Attribution
from consequa_x.support.text import counted, printable, shortened
from consequa_x.views.display import to_html
from consequa_x.views.page import bullets, callout, folded, fragment, heading, join, note, paragraph, section, table
from consequa_x.views.theme import to_svg

_MOST_ITEMS = 12


@to_html.register
def _(result: Attribution) -> str:
    if result.culprit is None:
        verdict = callout("No culprit is shown.", "No joint interval lies above zero.", tone="unknown")
    else:
        subject = f"Context item {result.culprit}" if result.about_context else f"Step {result.culprit}"
        verdict = callout(printable(f"{subject} made a bad outcome likelier."), tone="high")
    endings = ", ".join(f"{count:,} {status}" for status, count in result.draws.items() if count)
    problems = [printable(f"{count:,} times: {problem}") for problem, count in result.problems.items()]
    return fragment(
        verdict,
        to_svg(effects_chart(result)),
        paragraph(f"{counted(result.calls, 'policy call')} in {counted(result.worlds, 'world')}. Replays: {endings}."),
        bullets(problems) if problems else "",
        folded("Table", table(result.to_frame().round(3))),
    )


@to_html.register
def _(blame: Blame) -> str:
    return fragment(blame_view(blame))


@to_html.register
def _(trial: WhatIf) -> str:
    finding, *more = map(printable, trial.conclusions())
    rates = {"Logged prompt": trial.before, "New prompt": trial.after}
    frame = pd.DataFrame(
        [{"prompt": name, "rate": each.rate, "low": each.low, "high": each.high} for name, each in rates.items()]
    )
    chart = to_svg(rates_chart(frame, "prompt", "Share of replays with this finding"))
    return fragment(
        callout(finding, bullets(more), tone="none" if trial.change.high < 0 else "unknown"), chart, _spent(trial)
    )


def in_brief(method: str, findings: list[str], certainty: str, tone: str = "none") -> Markup:
    """What stands under a question: the finding, how it was reached, and how sure it is."""
    finding, *more = map(printable, findings)
    labelled = Markup("<strong>{}.</strong> {}")
    parts = (
        paragraph(labelled.format(label, printable(text)))
        for label, text in (("Method", method), ("How sure", certainty))
    )
    return join(callout(finding, *map(paragraph, more), tone=tone), *parts)


def blame_view(blame: Blame) -> Markup:
    """With captured text, so it is for a notebook only."""
    question = f"Which decision is to blame for {blame.alias}?"
    about = f"{blame.tool} in {blame.run}: {CORE_DIAGNOSES.get(blame.cause, blame.cause)}"
    method = (
        f"The run was replayed on a copy of its rows, with some logged turns held and the others drawn afresh from "
        f"the agent's model ({blame.model}), and each replay was audited under the same contracts."
    )
    certainty = (
        "A culprit is named only where its interval stays above zero once all turns are allowed for, so a harmless "
        "one is named in under 5% of studies. The effects are those of this model in this run."
    )
    findings = [*blame.conclusions(details=True), *blame.differences]
    return join(
        heading(printable(question), printable(about)),
        in_brief(method, findings, certainty, "high" if blame.culprit else "unknown"),
        _effects("Each turn", blame.steps),
        _effects("What the agent was shown", blame.context[:_MOST_ITEMS]),
        _spent(blame),
    )


def _effects(title: str, estimates: list[Estimate]) -> Markup:
    rows = [
        {"subject": printable(f"{each.name}: {each.text}"), "effect": each.effect, "low": each.low, "high": each.high}
        | {"pairs of replays": each.worlds}
        for each in estimates
        if each.worlds
    ]
    if not rows:
        return Markup()
    frame = pd.DataFrame(rows)
    chart = effect_layers(frame.assign(subject=[shortened(each, 56) for each in frame["subject"]]), "subject")
    untried = f" The budget did not reach {len(estimates) - len(rows)} more." * (len(rows) < len(estimates))
    return section(title, to_svg(chart), folded("Table", table(frame)), note=f"Effects with 95% intervals.{untried}")


def _spent(result: Blame | WhatIf) -> Markup:
    endings = ", ".join(f"{count:,} {status}" for status, count in result.draws.items() if count)
    spent = (
        f"{result.calls:,} of {counted(result.max_calls, 'call')}, seed {result.seed}. Replays: {endings or 'none'}."
    )
    problems = [f"{counted(count, 'time')}: {problem}" for problem, count in result.problems.items()]
    return note(printable(" ".join([spent, *problems, *result.notes])))
