# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Calibration: can the intervals be trusted?")

with app.setup:
    import marimo as mo

    from consequa_x.research.studies import cells
    from consequa_x.views import widgets


@app.cell
def _():
    bar = widgets.address_bar("calibration")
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
def _(study):
    steps = study.tables["steps"]
    game = mo.ui.dropdown(list(steps["game"].unique()), value=steps["game"].iloc[0], label="Game")
    mo.vstack([mo.md("## One game, step by step"), game])
    return game, steps


@app.cell
def _(game, steps):
    widgets.table(steps[steps["game"] == game.value].drop(columns="game").round(3))
    return


if __name__ == "__main__":
    app.run()
