"""One action, with what every view of it needs."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property

from markupsafe import Markup

from consequa_x.explanation import ActionExplanation
from consequa_x.verification.wording import show_duration
from consequa_x.views.disclosure import Disclosure
from consequa_x.views.page import link
from consequa_x.views.redaction import BLANK
from consequa_x.views.story import RunIndex, Story, story_of

_LAST_DATE_MS = 253_402_300_799_999


class Subject:
    """An action as one reader may see it. In a notebook, `address_of` gives the address of another alias."""

    def __init__(
        self, verdict: ActionExplanation, shown: Disclosure, address_of: Callable[[str], str] | None = None
    ) -> None:
        self.verdict, self.shown, self._address_of = verdict, shown, address_of
        self.action, self.trace, self.tone = verdict.records.action, verdict.trace, verdict.severity.value
        self.run = RunIndex.of(self.trace)
        self.alias = self.run.aliases[verdict.action_id]
        self.readings = self.run.readings_of(verdict)

    @cached_property
    def story(self) -> Story:
        return story_of(self.verdict)

    def record_name(self, record_id: str) -> str:
        """Its id, or else `Record 1`: the same in the story, the timeline, the fields and the graph."""
        name = self.shown.text(record_id, 200).removeprefix(f"{self.shown.text(self.trace.trace_id, 200)}/")
        if name and BLANK not in name:
            return f"#{name}" if name.isdecimal() else name
        ids = [each.row.id for each in self.story.records]
        return f"Record {ids.index(record_id) + 1}" if len(ids) > 1 and record_id in ids else "Record"

    def mention(self, action_id: str) -> Markup:
        """The alias of another action of the run."""
        alias = self.run.aliases[action_id]
        return link(self._address_of(alias), alias) if self._address_of else Markup.escape(alias)

    @property
    def began(self) -> str:
        """The date and time of the action, if the trace's clock tells them."""
        began_ms = self.action.registered_at_ms
        if self.trace.time_base != "unix_ms" or began_ms > _LAST_DATE_MS:
            return ""
        return datetime.fromtimestamp(began_ms // 1000, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")

    @cached_property
    def is_untimed(self) -> bool:
        """Was it audited from logs that have no clock?"""
        is_audited = any(each.layout and each.layout.table for each in self.readings) or not self.readings
        return self.trace.time_base == "steps" and is_audited

    def moment(self, time_ms: int) -> str:
        """`+30 s` from the start of the action; or `step 14`, where a recorder counted them."""
        if self.is_untimed:
            return ""  # The calls' numbers give the order, and steps would be a second set.
        if self.trace.time_base == "steps":
            return f"step {time_ms:,}"
        offset = time_ms - self.action.registered_at_ms
        return f"{'-' if offset < 0 else '+'}{show_duration(abs(offset))}" if offset else "start"
