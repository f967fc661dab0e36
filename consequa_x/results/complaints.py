"""What keeps a result from being clean, in sentences."""

from consequa_x.auditing.unexplained import CHANGE
from consequa_x.frames.collection import Collection
from consequa_x.support.text import printable
from consequa_x.verification.layout import ID

_MOST_TOLD = 10


def complaints_about(result: Collection) -> list[str]:
    notes, unsettled = result.notes, result.open_actions[result.open_actions["severity"] != "none"]
    lines = [
        f"{tool}: {result.explain(alias).summary} ({why})"
        for tool, alias, why in unsettled[["tool", "alias", "why"]].head(_MOST_TOLD).to_numpy().tolist()
    ]
    unasked = notes.unasked if notes else []
    lines += [
        f"{record.get(ID)} in {source} was {record[CHANGE]}, and no call asked for that."
        for source, record in unasked[:_MOST_TOLD]
    ]
    if (more := len(unsettled) + len(unasked) - len(lines)) > 0:
        lines.append(f"And {more:,} more.")
    if not result.size:
        called = ", ".join(notes.tools_without_contract) if notes else ""
        lines.append(
            f"Nothing was checked: {f'there is no contract for {called}' if called else 'no tool was called'}."
        )
    return list(map(printable, lines + (notes.cautions if notes and lines else [])))
