# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Shapley: which decision is to blame?")

with app.setup:
    from dataclasses import replace

    import marimo as mo

    from consequa_x import InsufficientEvidenceError
    from consequa_x.research import GAMES, contrastive, shapley
    from consequa_x.research.charts import effects_chart
    from consequa_x.research.studies import cells
    from consequa_x.views import widgets
    from consequa_x.views.theme import themed


@app.cell
def _():
    bar = widgets.address_bar("shapley")
    bar
    return (bar,)


@app.cell
def _(bar):
    address = widgets.address(bar)
    with widgets.complaints(address):
        study = cells.chosen_study(address)
        _blame = cells.blamed(address)
    widgets.screen(address, cells.opened(address), _blame)
    return address, study


@app.cell
def _(address, study):
    widgets.show(cells.opening(address, study))
    return


@app.cell
def _(study):
    cells.export(study)
    return


@app.cell
def _(study):
    cells.findings(study)
    return


@app.cell
def _():
    name = mo.ui.dropdown(list(GAMES), value="stale check", label="Game")
    estimator = mo.ui.dropdown({"Shapley": shapley, "Contrastive": contrastive}, value="Shapley", label="Method")
    calls = mo.ui.slider(steps=[100, 200, 500, 1000, 2000, 5000], value=500, label="Calls", show_value=True)
    free_text = mo.ui.switch(label="Free text")
    controls = mo.hstack([name, estimator, calls, free_text], justify="start", gap=2, wrap=True)
    mo.vstack([mo.md("## Try an estimator on a game"), controls])
    return calls, estimator, free_text, name


@app.cell
def _(calls, estimator, free_text, name):
    game = replace(GAMES[name.value], free_text=free_text.value)
    try:
        result = estimator.value(game.environment, game.policy, game.factual, max_calls=calls.value)
        verdict = "No step is shown to be the culprit."
        if result.culprit is not None:
            verdict = f"The culprit is step {result.culprit}, {game.factual[result.culprit]}."
        shown = themed(effects_chart(result, getattr(game.exact, result.method)))
    except InsufficientEvidenceError as refusal:
        verdict, shown = "", mo.callout(str(refusal), kind="warn")
    mo.vstack([mo.md(f"{game.story} {verdict} Ticks mark the exact values."), shown])
    return


if __name__ == "__main__":
    app.run()
