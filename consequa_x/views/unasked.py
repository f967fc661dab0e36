"""Records that changed where nobody but the agent writes. Each is a high finding, though no action."""

from collections import Counter
from typing import Any, NamedTuple

from markupsafe import Markup

from consequa_x.auditing.notes import AuditNotes
from consequa_x.auditing.unexplained import CHANGE
from consequa_x.records import Payload
from consequa_x.support.text import counted
from consequa_x.verification.layout import BEFORE, CHANGED, ID, RUN
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.page import badge, callout, join, note, section, table
from consequa_x.views.rendering import render
from consequa_x.views.repairs import UNASKED, Repair

_MOST_RECORDS, _MOST_FIELDS = 30, 16
_TO_DO = {
    "created": "Reverse it unless it was meant. It may be the write of a failed action, on the wrong target.",
    "changed": UNASKED,
    "deleted": "Bring it back unless it was meant to go.",
}
_WHERE_TO_LOOK = "Look for a tool with no contract, or one that writes more than its contract says."


class Change(NamedTuple):
    """A record that no action accounts for."""

    source: str
    record: Payload

    @property
    def kind(self) -> str:
        return kind if (kind := self.record.get(CHANGE)) in ("changed", "deleted") else "created"

    @property
    def fields(self) -> list[str]:
        """Those that changed."""
        return list(self.record.get(CHANGED, ())) if self.kind == "changed" else []

    @property
    def values(self) -> Payload:
        """An audit keeps only the columns that contracts name."""
        return {name: value for name, value in self.record.items() if name[:1] != "@"}

    def earlier(self, field: str) -> Any:
        return self.record.get(BEFORE, {}).get(field)

    def sentence(self, shown: Disclosure) -> str:
        """`p2 in people was changed in address`"""
        fields = f" in {shown.text(', '.join(self.fields))}" * bool(self.fields)
        return f"{shown.value(self.record.get(ID, ''), ID, 80)} in {shown.name(self.source)} was {self.kind}{fields}"

    def repairs(self) -> list[Repair]:
        whole = Repair("check", self.source, str(self.record.get(ID, "")), note=_TO_DO[self.kind])
        by_field = [
            whole._replace(field=each, found=self.record.get(each), wanted=self.earlier(each)) for each in self.fields
        ]
        return by_field or [
            whole._replace(wanted=self.values) if self.kind == "deleted" else whole._replace(found=self.values)
        ]


def change_card(change: Change, shown: Disclosure, with_repair: bool = True) -> Markup:
    def cells(field: str) -> dict[str, str]:
        if field not in change.record:
            return {"Value": "not kept, since no contract names it", "Before": ""}
        is_known = field in change.fields and field in change.record.get(BEFORE, {})
        return {
            "Value": shown.value(change.record[field], field),
            "Before": shown.value(change.earlier(field), field) if is_known else "",
        }

    fields = list(dict.fromkeys([*change.fields, *change.values]))[:_MOST_FIELDS]
    return render(
        "change.html",
        run=shown.text(str(change.record.get(RUN) or ""), 80),
        sentence=change.sentence(shown),
        repair=_TO_DO[change.kind] * with_repair,
        next_step=_WHERE_TO_LOOK,
        values=table([{"Field": shown.name(each)} | cells(each) for each in fields], sparse=True) if fields else "",
    )


def unasked_view(notes: AuditNotes, shown: Disclosure) -> Markup:
    """With details, each record; without, how many there are of each kind."""
    if not (changes := [Change(*each) for each in notes.unasked]):
        return Markup()
    rows: list[dict[str, Any]]
    if shown.details:
        rows = [_row(each, shown) for each in changes[:_MOST_RECORDS]]
        left_out = len(changes) > _MOST_RECORDS
    else:
        kinds = Counter((each.source, each.kind) for each in changes).most_common()
        rows = [{"Source": shown.name(name), "Change": kind, "Records": n} for (name, kind), n in kinds[:_MOST_RECORDS]]
        left_out = len(kinds) > _MOST_RECORDS
    size = f" {counted(len(changes), 'record')} changed where nobody but the agent writes."
    return section(
        "What changed with no call asking for it",
        callout(join(badge("high"), size), f"Restore what was not meant. {_WHERE_TO_LOOK}", tone="high"),
        table(rows, sparse=True),
        note(f"The first {_MOST_RECORDS} are shown. unexplained.csv has them all." * left_out),
    )


def _row(change: Change, shown: Disclosure) -> dict[str, str]:
    return {
        "Source": shown.name(change.source),
        "Record": shown.value(change.record.get(ID, ""), ID, 80),
        "Change": change.kind,
        "Fields": shown.text(", ".join(change.fields)),
        "Values": shown.fields(change.values),
        "Run": shown.text(str(change.record.get(RUN) or ""), 80),
    }
