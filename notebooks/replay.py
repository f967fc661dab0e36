# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Replay: what causes a duplicate refund?")

with app.setup:
    import marimo as mo

    from consequa_x.research import ScriptedPolicy, Shop, replay
    from consequa_x.research.studies import cells
    from consequa_x.research.studies.replay import STRATEGIES
    from consequa_x.views import widgets


@app.cell
def _():
    bar = widgets.address_bar("replay")
    bar
    return (bar,)


@app.cell
def _(bar):
    address = widgets.address(bar)
    with widgets.complaints(address):
        study = cells.chosen_study(address)
    widgets.screen(address, cells.opened(address), cells.opening(address, study))
    return (study,)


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
    strategy = mo.ui.dropdown(list(STRATEGIES), value="verify, then retry", label="Strategy")
    faults = mo.ui.multiselect(
        ["lost_request", "lost_reply", "dropped_write", "half_amount"], value=["lost_reply"], label="Faults"
    )
    lagging = mo.ui.switch(value=True, label="Reads lag")
    mo.vstack([mo.md("## Switch the faults yourself"), mo.hstack([strategy, faults, lagging], justify="start", gap=2)])
    return faults, lagging, strategy


@app.cell
def _(faults, lagging, strategy):
    shop = Shop(faults=[(None, *faults.value)] * 3, read_lag_ms=50 if lagging.value else 0, steps=8)
    result = replay(shop, ScriptedPolicy(STRATEGIES[strategy.value]), max_calls=1000)
    mo.stat(
        f"{result.rate:.0%}",
        label="Episodes without exactly one refund",
        caption=f"95% interval {result.low:.0%} to {result.high:.0%}, from {result.worlds:,} episodes",
    )
    return


if __name__ == "__main__":
    app.run()
