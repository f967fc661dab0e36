"""The rules for an action that should make a record.

Each row in reach is sorted by what it is to the action, and each match gets a life: from when it counts until it is
undone. The contract holds if enough lives cover the time from deadline to horizon, and never too many at once. For a
refund of 50 on order 7 with the key k1:

    order 7, 50, last week            prior: no proof, but it forbids a retry
    order 7, 50, key k1               own, and a match
    order 7,  5, key k1               own, with a wrong amount
    order 7, 50, another call's key   another action's
"""

import math
import re
from collections.abc import Set

import msgspec

from consequa_x.records import Observation
from consequa_x.support.text import counted
from consequa_x.verification.context import Doubt
from consequa_x.verification.coverage import Gap, gap_in
from consequa_x.verification.demand import BY_ID, OLD, UNDATED, Age, Demand, Link
from consequa_x.verification.layout import IS_GONE, IS_NEW, Layout
from consequa_x.verification.rows import Row, id_of
from consequa_x.verification.values import Difference, Pattern, is_copied, loose_key
from consequa_x.verification.verdict import SATISFIED, UNKNOWN, VIOLATED, Verdict, among
from consequa_x.verification.wording import (
    show_differences,
    show_duration,
    show_id,
    show_ids,
    show_spelling,
    show_values,
)

_AMOUNT = re.compile(r"amount|total|quantity|qty|cents|minor", re.IGNORECASE)
_FAILURE = re.compile(r"error|fail|denied|declined|rejected|refused", re.IGNORECASE)
_NUMBERS = int, float
_DAY_MS = 86_400_000
_WEEK_MS = 7 * _DAY_MS
_CAUSES = ("WRONG_TARGET", "PARAMETER_MISMATCH", "REVERSED_EFFECT", "REMOVED_EFFECT", "LATE_EFFECT")
"""Findings that explain why too few records qualify, the most telling first."""


class Creation(msgspec.Struct):
    """Sorts the rows of one readback by what they are to one action, then concludes."""

    demand: Demand
    observation: Observation
    verdict: Verdict = msgspec.field(default_factory=Verdict)
    lives: list[tuple[float, float, Row]] = []
    """Each match, with when it began and ceased to count. One made in time begins at the deadline."""
    own_matches: list[Row] = []
    prior: list[Row] = []
    superseded: list[Row] = []
    in_doubt: list[tuple[Doubt, Row, list[Difference]]] = []
    """Records that may have been right, and changed since."""
    undone_whenever: dict[Row, Doubt] = {}
    """Matches of `undone_when` that may have lasted long enough."""
    pending: list[Row] = []
    """Records that lack only a literal, which may still come true."""
    respelt: set[Row] = set()
    """Own records whose target is spelt otherwise. Nothing says whether it is the same."""
    almost_own: dict[Row, Gap] = {}
    """Records whose link is spelt otherwise."""
    declined: list[Row] = []
    shared: list[Row] = []
    _elsewhere: Set[str] = frozenset()
    repeated: Row | None = None
    """The first equal record that still stands, and says that it was made for another action."""
    doubt: Gap | None = None
    perhaps_made: Gap | None = None
    """A record that has changed and is of unknown age, or whose link is spelt otherwise.

    It matters only if too few qualify.
    """
    near_miss: tuple[Row, list[Difference]] | None = None

    def judge(self, rows: list[Row]) -> Verdict:
        if elsewhere := self.demand.context.elsewhere:
            self._elsewhere = set(elsewhere)
        if self.demand.layout.undoings:
            self.declined = self._records_of_refusals(rows)
            self.verdict.blocks_retry += self.declined
        for row in rows:
            if row not in self.declined:
                self._sort(row)
        self._conclude()
        made = self.own_matches
        if duplicates := self.demand.context.duplicates:
            made = [row for row in rows if row.id in duplicates or row in made]
        if len(made) > (self.demand.needed or 1):
            self.verdict.find("DUPLICATE_EFFECT", made, self._too_many(made))
        if self.verdict.status is UNKNOWN:
            self._flag_undoing()
        return self.verdict

    def _records_of_refusals(self, rows: list[Row]) -> list[Row]:
        """Own rows that say `failed`, of calls with no success. None, if one may be all that a success has to show."""
        demand = self.demand
        refusals = sum(note.status != "success" for note in demand.context.attempts)
        if not (refusals and demand.layout.table):
            return []
        mine = [row for row in rows if row.id not in self._elsewhere and not demand.is_foreign(row)]
        new = [row for row in mine if demand.age(row, demand.link_to(row)) is not OLD]
        failed = [row for row in new if demand.link_to(row) and self._says_failed(row) and not self._differences(row)]
        has_another = not demand.acknowledged() or any(demand.undone_at(row) == math.inf for row in new)
        return failed if has_another and len(failed) <= refusals * demand.needed else []

    def _says_failed(self, row: Row) -> bool:
        marks = (each.values.values() for each in self.demand.layout.undoings if each.matches(row.values))
        is_in_time = self.demand.undone_at(row) <= self.demand.horizon_ms
        return is_in_time and any(_FAILURE.search(str(value)) for values in marks for value in values)

    def _flag_undoing(self) -> None:
        """Whatever else is in doubt, only a later call excuses an own record that matches `undone_when`."""
        demand, verdict = self.demand, self.verdict
        if not demand.layout.undoings:
            return
        flagged = {row for code, (rows, _) in verdict.findings.items() if code != "SUPERSEDED" for row in rows}
        undone = [row for row in verdict.own if demand.is_marked_undone(row) and row.id not in demand.context.undone]
        if undone := [row for row in undone if row not in flagged]:
            verdict.find_undoing(undone)

    def _sort(self, row: Row) -> None:
        demand = self.demand
        if IS_GONE in row.values:
            return
        foreign, elsewhere = demand.is_foreign(row), row.id in self._elsewhere
        link = None if foreign or elsewhere else demand.link_to(row)
        differences = [] if is_copied(demand.values, row.values) else self._differences(row)
        if differences and link is None and (foreign or not demand.where.matches(row.values)):
            self._sort_unrelated(row, differences)
            return
        spoken_for = link is None and (elsewhere or demand.is_for_another_action(row))
        time_fault = demand.fault_in_times(row, self.observation.observed_at_ms)
        if fault := row.fault or time_fault:
            matters = link is not None or (not spoken_for and _could_match(row, differences))
            self._sort_malformed(row, fault, matters, self._is_known_to_be_old(row, link, dated=not time_fault))
        else:
            self._sort_sound(row, link, differences, spoken_for)

    def _sort_sound(self, row: Row, link: Link | None, differences: list[Difference], spoken_for: bool) -> None:
        demand = self.demand
        age = demand.age(row, link)
        is_telling = age is not OLD or link or not differences or demand.has_changed(row)
        if is_telling or (not spoken_for and self._may_be_under_way(row, differences)):
            self.verdict.blocks_retry.append(row)
        if age is OLD or spoken_for:
            if not differences and demand.undone_at(row) == math.inf:
                self._note_equal_record(row, age, spoken_for)
        elif link:
            self._sort_own(row, differences)
        else:
            self._sort_unlinked(row, differences, age)

    def _may_be_under_way(self, row: Row, differences: list[Difference]) -> bool:
        """Equal but for a literal, and so little older than the call that a clock or a time zone may be off."""
        demand = self.demand
        is_recent = demand.timed and row.values.get(IS_NEW) is not False and row.latest >= demand.window[0] - _DAY_MS
        return is_recent and all(each.field in demand.layout.literals for each in differences)

    def _note_equal_record(self, row: Row, age: Age, spoken_for: bool) -> None:
        """A record that would match, were it not older than the action or another action's."""
        if age is OLD:
            self.prior.append(row)
        # Where records were credited, the context tells of repeats.
        if self.repeated is None and row.id not in self._elsewhere and (spoken_for or self._is_recently_ours(row)):
            self.repeated = row

    def _is_recently_ours(self, row: Row) -> bool:
        """Did the agent make it in the week before, in a run that these logs lack?"""
        demand = self.demand
        return demand.timed and row.actor in demand.layout.own_actors and row.latest >= demand.since_ms - _WEEK_MS

    def _sort_unrelated(self, row: Row, differences: list[Difference]) -> None:
        """A row outside the scope, or someone else's with other values."""
        demand = self.demand
        # A table's link may be as wide as a run, unless it comes from the call's own key.
        if (demand.action.idempotency_key or not demand.layout.table) and demand.link_to(row):
            # Credited to an action with the same key, or written under a service's name: a retry may repeat it.
            self.verdict.blocks_retry.append(row)
        elif not demand.layout.table and not demand.where.matches(row.values):
            self._doubt_if_unplaced(row, differences)

    def _sort_malformed(self, row: Row, fault: str, matters: bool, old: bool) -> None:
        if matters or not old:
            self.verdict.blocks_retry.append(row)
        if matters and not old:
            self._doubt_row(row, fault)

    def _is_known_to_be_old(self, row: Row, link: Link | None, dated: bool) -> bool:
        return self.demand.age(row, link) is OLD if dated else link is not BY_ID and row.values.get(IS_NEW) is False

    def _differences(self, row: Row) -> list[Difference]:
        demand = self.demand
        differences = demand.expected.differences(row.values)
        if not differences or demand.undone_at(row) == math.inf:
            return differences
        # Undoing a record rewrites its status, which says nothing about how it was made.
        return [each for each in differences if each.field not in demand.layout.undoing_fields]

    def _wrong_values(self, row: Row, differences: list[Difference]) -> list[Difference]:
        """The differences that are faults. A row with only others is put with its kind."""
        demand = self.demand
        if demand.layout.literals and self.observation.as_of_ms < demand.due_ms(False) - demand.contract.stability_ms:
            differences = [each for each in differences if each.field not in demand.layout.literals]
            if not differences:
                self.pending.append(row)
                return []
        left, doubt = demand.unexcused(row, differences)
        if not left:
            if doubt:
                self.in_doubt.append((doubt, row, differences))
            else:
                self.superseded.append(row)
        return left

    def _sort_own(self, row: Row, differences: list[Difference]) -> None:
        demand, verdict, contract = self.demand, self.verdict, self.demand.contract
        verdict.effects.append(row)
        verdict.own.append(row)
        if differences and (respellings := demand.respellings(row)):
            self.doubt = self.doubt or Gap("spelling", show_spelling(row.id, respellings))
            self.respelt.add(row)
            if not (differences := [each for each in differences if each not in respellings]):
                self.own_matches += [row] * (demand.undone_at(row) == math.inf)
                return
        if differences and (wrong := self._wrong_values(row, differences)):
            self._find_mismatch(row, wrong)
            return
        if row.id not in demand.context.tidied:
            self.own_matches.append(row)
        if differences:
            return
        begins, ends = self._count(row, math.inf if demand.layout.open_ended else contract.deadline_ms)
        if begins > contract.deadline_ms:
            late = show_duration(begins - contract.deadline_ms)
            verdict.find("LATE_EFFECT", [row], f"{show_id(row.id)} was committed {late} after the deadline")
        if ends == math.inf or row.id in demand.context.undone or self._may_have_lasted(row, ends):
            return
        if ends > demand.horizon_ms:
            later = show_duration(ends - demand.horizon_ms)
            verdict.find("UNDONE_LATER", [row], f"{show_id(row.id)} was undone {later} after the horizon")
        elif demand.layout.refunds:
            verdict.find("REVERSED_EFFECT", [row], f"{show_id(row.id)} was made and then reversed")
        else:
            verdict.find("REMOVED_EFFECT", [row], f"{show_id(row.id)} was made and then undone")

    def _sort_unlinked(self, row: Row, differences: list[Difference], age: Age) -> None:
        demand = self.demand
        if respellings := demand.link_respellings(row):
            self.perhaps_made = self.almost_own[row] = Gap("spelling", show_spelling(row.id, respellings))
        if age is UNDATED:
            self._sort_undated(row, differences)
        elif differences:
            if not demand.timed or (row.committed or 0) <= demand.window[1]:
                wrong = self._wrong_values(row, differences)
                if wrong and (self.near_miss is None or len(wrong) < len(self.near_miss[1])):
                    self.near_miss = row, wrong
        elif row.id in demand.context.shared and not respellings:
            self.shared.append(row)
        elif (life := self._count(row, demand.window[1]))[0] <= demand.horizon_ms:
            self.verdict.effects.append(row)
            if life[1] < math.inf and row.id not in demand.context.undone:
                self._may_have_lasted(row, life[1])

    def _sort_undated(self, row: Row, differences: list[Difference]) -> None:
        demand = self.demand
        if demand.unexcused(row, differences)[0]:
            return
        is_intact = not differences and demand.undone_at(row) > demand.horizon_ms
        state = "has the expected values" if is_intact else "may have had the expected values"
        cause = "no_clock" if demand.layout.timed else "undated"
        gap = Gap(cause, f"{show_id(row.id)} {state}, but nothing says whether it is new")
        if is_intact:
            self.doubt = self.doubt or gap
        else:
            self.perhaps_made = self.perhaps_made or gap

    def _may_have_lasted(self, row: Row, ends: float) -> bool:
        """Note a record that is undone with no sure word on when. `updated_at` tells only of its last change."""
        demand = self.demand
        doubt = demand.context.maybe_undone.get(row.id) if ends <= demand.horizon_ms else None
        is_unsure = row.removed is None or self._may_never_have_counted(row)
        if doubt := doubt or ("touched" if is_unsure and ends > demand.horizon_ms else None):
            self.undone_whenever[row] = doubt
        return doubt is not None

    def _count(self, row: Row, in_time_until: float) -> tuple[float, float]:
        demand = self.demand
        committed = (row.committed or 0) if demand.timed else 0
        begins = demand.contract.deadline_ms if committed <= in_time_until else committed
        ends = demand.undone_at(row)
        if row.id in demand.context.undone and (ends <= demand.horizon_ms or self._may_never_have_counted(row)):
            self.superseded.append(row)
            ends = min(ends, demand.contract.deadline_ms) if ends > demand.horizon_ms else ends
        self.lives.append((begins, ends, row))
        return begins, ends

    def _may_never_have_counted(self, row: Row) -> bool:
        """An undone row's last change may hide an earlier one, or a status that was never the expected one."""
        demand = self.demand
        if not demand.layout.table:
            return False
        differences = demand.expected.differences(row.values)
        if row.removed is not None and any(_names_removal(each.found, demand.layout) for each in differences):
            return False
        is_undone_twice = row.removed is not None and demand.is_marked_undone(row)
        return is_undone_twice or bool(differences)

    def _find_mismatch(self, row: Row, differences: list[Difference]) -> None:
        verdict = self.verdict
        verdict.note_differences(row, differences)
        demand = self.demand
        scope: Set[str] = demand.layout.scope_set
        if demand.context.where:
            scope = {each.field for each in demand.where.differences(row.values)}
        if misplaced := [each for each in differences if each.field in scope]:
            verdict.find(
                "WRONG_TARGET", [row], f"{show_differences(misplaced)}, so {show_id(row.id)} is on another target"
            )
        if altered := [each for each in differences if each.field not in scope]:
            detail = show_differences(altered)
            verdict.find("PARAMETER_MISMATCH", [row], detail)
            if smaller := list(filter(_is_smaller_amount, altered)):
                verdict.find("PARTIAL_EFFECT", [row], detail if smaller == altered else show_differences(smaller))

    def _doubt_if_unplaced(self, row: Row, differences: list[Difference]) -> None:
        """A read that was filtered on a field, and then left that field out, may have returned a match."""
        scope, where = self.observation._scope, self.demand.layout.scope_set
        unplaced = [each for each in differences if each.field in where]
        if all(each.found is None and each.field in scope for each in unplaced):
            self.verdict.blocks_retry.append(row)
            if len(unplaced) == len(differences):
                self._doubt_row(row, f"has no {unplaced[0].field}")

    def _doubt_row(self, row: Row, fault: str) -> None:
        reason = f"record {row.id} of {self.observation.source} {fault}"
        self.doubt = self.doubt or Gap("malformed", reason)

    def _conclude(self) -> None:
        demand, verdict, contract = self.demand, self.verdict, self.demand.contract
        deadline, horizon, count = contract.deadline_ms, demand.horizon_ms, contract.exact_count
        lasting = []
        for begins, ends, row in self.lives:
            if begins <= deadline and ends > horizon and row not in self.undone_whenever:
                lasting.append(row)
        verdict.targets = lasting if not lasting or lasting == verdict.own else among(lasting, verdict.own)
        enough = len(lasting) >= demand.needed
        if demand.layout.table:
            stray = self.near_miss is not None and demand.undone_at(self.near_miss[0]) == math.inf
            verdict.left_a_trace = stray or not all(map(demand.is_foreign, lasting))

        if count is not None and len(self.lives) > count and len(peak := self._peak()) > count:
            verdict.find("EXCESS_EFFECTS", peak, self._too_many(peak))
            verdict.conclude(VIOLATED, verdict.findings["EXCESS_EFFECTS"][1])
        elif (gap := gap_in(self.observation, demand, enough)) and not (gap.cause == "stale" and self._fails_at_once()):
            verdict.leave_open(*gap)
        elif self.doubt and (self.respelt or not (enough and count is None)):
            verdict.leave_open(*self.doubt)
        elif enough and self.almost_own and len({*lasting, *self.almost_own}) > demand.needed:
            verdict.leave_open(*self.almost_own[max(self.almost_own, key=lambda row: row not in lasting)])
        elif enough and (self.superseded or self.in_doubt) and (twins := self._edited_twins(lasting)):
            verdict.leave_open(
                "touched", f"{show_ids(twins)} may have been a second record, but was changed afterwards"
            )
        elif enough:
            self._conclude_enough(lasting)
        elif self.shared:
            reason = f"{show_ids(self.shared)} fits this action and another equally, and cannot serve both"
            verdict.find("SHARED_EFFECT", self.shared, reason)
            verdict.leave_open("shared_despite_link" if demand.layout.linked else "shared", reason)
        else:
            self._conclude_short(lasting)

    def _edited_twins(self, lasting: list[Row]) -> list[Row]:
        """Records that may have been equal once, where more calls went through than there are matches."""
        demand = self.demand
        edited = [*self.superseded, *(row for _, row, _ in self.in_doubt)]
        if demand.contract.exact_count is None or demand.sent() * demand.needed <= len(lasting):
            return []
        edited = [row for row in edited if row.id not in demand.context.tidied and not demand.is_foreign(row)]
        return [row for row in edited if demand.undone_at(row) > demand.horizon_ms and self._differences(row)]

    def _fails_at_once(self) -> bool:
        """Has every call that may have landed made its record, and is each of those wrong or undone?"""
        demand, verdict = self.demand, self.verdict
        if not demand.layout.table:
            return False
        undone = [row for _, ends, row in self.lives if ends <= self.observation.as_of_ms]
        wrong = len(verdict.own) - len(self.own_matches) + len(undone) * demand.acknowledged()
        hopeful = self.pending or self.superseded or self.in_doubt or len(undone) < len(self.lives)
        return wrong >= max(demand.sent(), 1) and not hopeful

    def _conclude_short(self, lasting: list[Row]) -> None:
        """Too few records qualify now. Later writes may account for that."""
        demand, verdict, context = self.demand, self.verdict, self.demand.context
        lacking = demand.needed - len(lasting) - len(self.superseded)
        if context.erased or lacking <= 0:
            subject = show_ids(self.superseded) or "the record"
            verdict.supersede(self.superseded, f"{subject} was changed or undone by a later write")
            verdict.not_found = not (self.lives or verdict.own or self.superseded)
        elif self.perhaps_made and not verdict.own:
            verdict.leave_open(*self.perhaps_made)
        elif len(self.in_doubt) + len(self.undone_whenever) < lacking:
            self._conclude_too_few(lasting)
            if context.maybe_erased and (verdict.not_found or self._may_have_vanished(lasting)):
                verdict.not_found &= demand.refused()  # A refusal passes for harmless, so it needs the second look.
                verdict.doubt(context.maybe_erased, verdict.reason)
        elif marked := [
            row for row, doubt in self.undone_whenever.items() if doubt == "touched" or demand.is_marked_undone(row)
        ]:
            verdict.doubt_undoing(self.undone_whenever[marked[0]], marked)
        elif self.in_doubt:
            doubt, row, differences = self.in_doubt[0]
            verdict.note_differences(row, differences)
            verdict.doubt(doubt, f"{show_differences(differences)} in {show_id(row.id)}")
        else:
            row, doubt = next(iter(self.undone_whenever.items()))
            verdict.doubt(doubt, f"{show_id(row.id)} has been removed")

    def _may_have_vanished(self, lasting: list[Row]) -> bool:
        """Where a deletion leaves no row, the late or unequal records that are there may be someone else's."""
        return set(self.verdict.own) <= set(lasting) and not any(
            row.removed is not None for row in self.verdict.blocks_retry
        )

    def _conclude_enough(self, lasting: list[Row]) -> None:
        verdict = self.verdict
        verdict.details["matched"] = list(map(id_of, lasting))
        holds = f"{show_ids(lasting)} with the expected values" if lasting else "no such record"
        verdict.conclude(SATISFIED, f"{self.observation.source} has {holds}")
        context, equality = self.demand.context, self.demand.layout.equality
        if len(context.attempts) > 1 and context.key_links and self.demand.layout.table:
            keys = (Pattern(link, equality) for link in context.key_links)
            verdict.details["keys"] = [any(key.matches(row.values) for row in lasting) for key in keys]
        repeats = context.repeats
        if self.repeated and lasting and self.repeated.latest < lasting[0].latest:
            repeats = repeats or self.repeated.id
        if repeats and lasting:
            verdict.find(
                "REPEATED_EFFECT", lasting, f"an earlier action already made an equal record, {show_id(repeats)}"
            )

    def _peak(self) -> list[Row]:
        """The most matches that stood together at one instant between deadline and horizon, as far as read."""
        observation = self.observation
        until = self.demand.horizon_ms
        if not (self.demand.layout.open_ended or self.demand.layout.after_runs):
            until = min(until, observation.as_of_ms)
        lives, changes = [], []
        for begins, ends, row in self.lives if observation.available else ():
            if begins <= until and begins < ends:
                lives.append((begins, ends, row))
                changes += [(begins, 1), (ends, -1)]
        standing, most, busiest = 0, 0, math.inf
        for instant, change in sorted(changes):
            standing += change
            if standing > most:
                most, busiest = standing, instant
        return [row for begins, ends, row in lives if begins <= busiest < ends]

    def _conclude_too_few(self, lasting: list[Row]) -> None:
        demand, verdict, source = self.demand, self.verdict, self.observation.source
        if self.prior:
            verdict.find("PRIOR_EFFECT", self.prior, f"only {show_ids(self.prior)}, from before the action, matches")
        if verdict.findings and (cause := next(filter(verdict.findings.__contains__, _CAUSES), None)):
            reason = verdict.findings[cause][1]
        elif lasting:
            reason = f"expected {counted(demand.needed, 'record')} in {source}, found {len(lasting)}"
        elif self.lives:
            begins, _, row = self.lives[0]
            fate = "came after the deadline" if begins > demand.contract.deadline_ms else "was undone"
            reason = f"{show_id(row.id)} has the expected values, but {fate}"
        elif self.prior:
            reason = verdict.findings["PRIOR_EFFECT"][1]
        elif self.near_miss:
            verdict.note_differences(*self.near_miss)
            reason = f"{show_differences(self.near_miss[1])}, in the new record {self.near_miss[0].id}"
        elif self.declined:
            reason = f"{show_ids(self.declined)} in {source} records that the call failed"
        else:
            reason = f"{source} has no new record with {show_values(demand.values)}"
        verdict.conclude(VIOLATED, reason)
        found = self.lives or verdict.own or self.near_miss or self.superseded or self.in_doubt or self.declined
        verdict.not_found = not found

        if "LATE_EFFECT" in verdict.findings and verdict.findings.keys() <= {"LATE_EFFECT", "PRIOR_EFFECT"}:
            verdict.details["only_late"] = sum(ends == math.inf for _, ends, _ in self.lives) == demand.needed

    def _too_many(self, rows: list[Row]) -> str:
        context = self.demand.context
        found = f"{counted(len(rows), 'record')} in {self.observation.source} ({show_ids(rows)})"
        if len(context.attempts) < 2 or any(map(self.demand.is_foreign, rows)):
            return f"expected {self.demand.needed or 'none'}, found {found}"
        statuses: list[str | None] = [note.status for note in context.attempts]
        if None in statuses[:-1] or "timeout" in statuses[:-1]:
            history = "retried with a new key" if self._key_changed(rows) else "retried"
            history += " after a timeout" if "timeout" in statuses[:-1] else " after a call with no answer"
        elif context.differing_arguments:
            history = f"{self.demand.sent()} calls differ only in {' and '.join(context.differing_arguments)}"
        elif statuses.count("success") > 1:
            history = f"the same call succeeded {statuses.count('success')} times"
        else:
            history = "retried after an error"
        return f"{history}, so there are {found}"

    def _key_changed(self, rows: list[Row]) -> bool:
        layout = self.demand.layout
        if layout.table:
            return len(self.demand.context.key_links) > 1
        return len({str(key) for row in rows if (key := row.values.get(layout.key_field))}) > 1


def _could_match(row: Row, differences: list[Difference]) -> bool:
    """Could a malformed row have the expected values after all, in fields that are missing or of another type?"""
    unreadable = (each.found is None or loose_key(each.found) == loose_key(each.expected) for each in differences)
    return not differences or (row.fault is not None and all(unreadable))


def _names_removal(status: object, layout: Layout) -> bool:
    """The status `voided` is dated by `voided_at`."""
    return isinstance(status, str) and f"{status}_at".casefold() == layout.removed_field.casefold()


def _is_smaller_amount(difference: Difference) -> bool:
    expected, found = loose_key(difference.expected), loose_key(difference.found)
    if isinstance(expected, _NUMBERS) and isinstance(found, _NUMBERS):
        return abs(found) < abs(expected) and _AMOUNT.search(difference.path) is not None
    return False
