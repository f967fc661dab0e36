# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="full", app_title="One run in depth")

with app.setup:
    import marimo as mo

    from consequa_x import load, render_report
    from consequa_x.views import page, widgets
    from consequa_x.workbench.one_run import OneRun
    from consequa_x.workbench.opening import Shelf


@app.cell
def _():
    bar, shelf = widgets.address_bar("trace"), Shelf()
    bar
    return bar, shelf


@app.cell
def _(bar, shelf):
    address = widgets.address(bar)
    with widgets.complaints(address):
        _opened = shelf.open(address)
        run = OneRun(_opened.ranking, address)
        _view = run.view()
    widgets.screen(address, _opened.title, shelf.switch(address), _view)
    return (run,)


@app.cell
def _(run):
    mo.stop(run.trace is None)
    _one = load(run.trace)
    _frames = {"Events": _one.events, "Attempts": _one.attempts, "Diagnoses": _one.diagnoses, "Records": _one.effects}
    mo.vstack(
        [
            widgets.show(page.section("All that was recorded")),
            mo.ui.tabs({name: widgets.table(frame.drop(columns="trace_id")) for name, frame in _frames.items()}),
            widgets.report_button(lambda: render_report(run.trace), "report.html", "The report of this run"),
        ]
    )
    return


if __name__ == "__main__":
    app.run()
