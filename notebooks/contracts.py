# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="full", app_title="Contracts: edit one, and see the verdicts change")

with app.setup:
    import marimo as mo

    from consequa_x.views import controls, page, widgets
    from consequa_x.workbench.editing import Desks


@app.cell
def _():
    bar, desks = widgets.address_bar("contracts"), Desks()
    discarded, discard = mo.state(None)
    bar
    return bar, desks, discard, discarded


@app.cell
def _(bar, desks):
    address = widgets.address(bar)
    with widgets.complaints(address):
        desk = desks.at(address)
    _hint = " Try changing within: 30s to 1h, or removing a link." * desk.is_bundled
    _note = page.note(f"Edit a contract, and see which verdicts change. The file itself is never written.{_hint}")
    widgets.screen(address, desk.title, controls.row(_note))
    return address, desk


@app.cell
def _(desk, discarded):
    discarded()
    editor = mo.ui.code_editor(desk.text, language="yaml", max_height=260, debounce=700, on_change=desk.keep)
    editor
    return (editor,)


@app.cell
def _(desk, discard):
    save = mo.ui.button(on_click=lambda _: desk.save(), label="Save beside the original", disabled=desk.is_bundled)
    undo = mo.ui.button(on_click=lambda _: discard(desk.keep(desk.saved)), label="Discard the edit")
    download = widgets.report_button(lambda: desk.text, "contracts.yaml", "Download")
    return download, save, undo


@app.cell
def _(download, save, undo):
    widgets.show(controls.row(widgets.embedded(save, download, undo), save.value or ""))
    return


@app.cell
def _(address, desk, editor):
    widgets.show(desk.view(editor.value, address))
    return


if __name__ == "__main__":
    app.run()
