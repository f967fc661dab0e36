"""The overview's one list: the high actions, then the records that changed unasked, then all other actions."""

from collections.abc import Sequence

from consequa_x.views.address import Address
from consequa_x.views.controls import Entry, Group, Walk
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.workbench.detail import entries_at
from consequa_x.workbench.selecting import Selection


class Worklist:
    def __init__(self, selection: Selection, address: Address, statuses: dict[str, str] | None) -> None:
        self._selection, self._address, self._statuses = selection, address, statuses
        self._groups, self._changes = selection.groups(), selection.changes
        high = [each for each in self._groups if each.tone == "high"]
        self._first_change = sum(each.size for each in high)
        if self._changes:
            self._groups.insert(len(high), Group(len(self._changes), "high", "Changed with no call", "records"))
        wanted = address.get("action") or (self._change_at(0) or "")
        self.chosen_change = wanted if wanted in selection.ranking.changes.by_uid else None
        """Its uid, if what is chosen is a record."""

    def walk(self) -> Walk:
        selection, at = self._selection, self._first_change
        if self.chosen_change is None and selection.chosen is not None:
            at, listed = selection.place_of(selection.chosen), bool(selection.mask[selection.chosen])
            at += len(self._changes) * (selection.column("severity").iat[selection.chosen] != "high")
        elif listed := self.chosen_change in self._changes:
            at += self._changes.index(str(self.chosen_change))
        return Walk(self._groups, at, self._address_at, self._entries, listed)

    def _change_at(self, at: int) -> str | None:
        return self._changes[at - self._first_change] if 0 <= at - self._first_change < len(self._changes) else None

    def _position_at(self, at: int) -> int:
        return int(self._selection.positions[at - len(self._changes) * (at >= self._first_change)])

    def _address_at(self, at: int) -> str:
        return self._address.link(action=self._change_at(at) or self._selection.name_of(self._position_at(at)))

    def _entries(self, window: Sequence[int]) -> list[Entry]:
        """A window lies within one group."""
        if uids := list(filter(None, map(self._change_at, window))):
            changes, statuses = self._selection.ranking.changes.by_uid, self._statuses or {}
            return [Entry("", changes[uid].sentence(EVERYTHING), statuses.get(uid, "")) for uid in uids]
        return entries_at(self._selection.collection, list(map(self._position_at, window)), self._statuses)
