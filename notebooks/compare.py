# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="full", app_title="Compare: what is gone, what is new")

with app.setup:
    from consequa_x.views import widgets
    from consequa_x.workbench.comparing import Comparisons


@app.cell
def _():
    bar, comparisons = widgets.address_bar("compare"), Comparisons()
    bar
    return bar, comparisons


@app.cell
def _(bar, comparisons):
    address = widgets.address(bar)
    with widgets.complaints(address):
        comparison = comparisons.page(address)
        _view = comparison.view()
    widgets.screen(address, comparison.title, _view)
    return (comparison,)


@app.cell
def _(comparison):
    widgets.side_by_side(*comparison.charts())
    return


if __name__ == "__main__":
    app.run()
