# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="full", app_title="Findings: what went wrong, and what to do")

with app.setup:
    import marimo as mo

    from consequa_x.views import widgets
    from consequa_x.workbench.opening import Shelf
    from consequa_x.workbench.overview import Overview
    from consequa_x.workbench.selecting import Selection
    from consequa_x.workbench.triage import Triage


@app.cell
def _():
    bar, shelf = widgets.address_bar("overview"), Shelf()
    refusal, triaged = mo.state("")
    bar
    return bar, refusal, shelf, triaged


@app.cell
def _(bar, shelf):
    address = widgets.address(bar)
    with widgets.complaints(address):
        opened = shelf.open(address)
    result = opened.collection
    return address, opened, result


@app.cell
def _(address, opened, refusal, triaged):
    # For cells of your own: `selection.actions` is a frame of what is listed, and `result` the whole audit.
    complaint = refusal()
    with widgets.complaints(address):
        triage = Triage(opened, triaged)
        selection = Selection(opened.ranking, address, triage.statuses)
    return complaint, selection, triage


@app.cell
def _(address, complaint, opened, selection, shelf, triage):
    overview = Overview(selection, triage)
    with widgets.complaints(address):
        _blocks = shelf.switch(address), overview.top(), widgets.alarm(complaint), overview.body()
    widgets.screen(address, opened.title, *_blocks)
    return (overview,)


@app.cell
def _(overview):
    widgets.side_by_side(*overview.charts(), *map(widgets.table, overview.tables()))
    return


if __name__ == "__main__":
    app.run()
