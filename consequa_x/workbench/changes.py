"""The records that changed unasked, as entries of the overview's list."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from consequa_x.auditing.notes import AuditNotes
from consequa_x.records.base import encode
from consequa_x.views.address import STATUS
from consequa_x.views.unasked import Change

TRAITS = {"severity": "high", "cause": "UNASKED_CHANGE"}
"""What a change has in common with an action. Any other filter leaves it out."""


class Changes:
    def __init__(self, notes: AuditNotes | None) -> None:
        self.by_uid: dict[str, Change] = {}
        """The uid is that of the finding in a state."""
        if notes and (unasked := notes.unasked):
            from consequa_x.standing.unexplained import finding_about  # Loads all of the audit's stages.

            self.by_uid = {finding_about(*each).uid: Change(*each) for each in unasked}

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {uid: f"{uid} {encode(list(each)).decode().lower()}" for uid, each in self.by_uid.items()}

    def passing(self, text: str, filters: Mapping[str, Sequence[str]], statuses: Mapping[str, str]) -> list[str]:
        """The uids of those that hold `text` and pass the filters."""
        if any(TRAITS.get(name) not in wanted for name, wanted in filters.items() if name != STATUS):
            return []
        in_json = encode(text.lower()).decode()[1:-1]
        holding = (uid for uid in self.by_uid if not text or in_json in self._texts[uid])
        return [uid for uid in holding if STATUS not in filters or statuses.get(uid) in filters[STATUS]]
