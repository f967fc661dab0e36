# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="full", app_title="Governance: find the double refund before it ships")

with app.setup:
    import marimo as mo

    from consequa_x.governance.display.project import Project
    from consequa_x.views import widgets


@app.cell
def _():
    bar = widgets.address_bar("governance")
    seen, see = mo.state(None)
    bar
    return bar, see, seen


@app.cell
def _(bar):
    address = widgets.address(bar)
    with widgets.complaints(address):
        project = Project(address)
    return address, project


@app.cell
def _(address, project, seen):
    seen()
    widgets.screen(address, project.title, project.view())
    return


@app.cell
def _(project, see):
    # A verdict on files that have changed since is false comfort, so they are watched.
    clock = mo.ui.refresh(default_interval=1, on_change=lambda _: project.has_changed() and see(None))
    clock.style(display="none") if project.is_own else None
    return


if __name__ == "__main__":
    app.run()
