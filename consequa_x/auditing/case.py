"""One expected write of one action, made ready for the rules."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from consequa_x.auditing.expecting import contract_of
from consequa_x.auditing.reads import Setting, SourceRead
from consequa_x.auditing.specs import Terms
from consequa_x.records import Action, Observation, Payload, TimeBase
from consequa_x.records.base import encode, unchecked
from consequa_x.records.plan import ExpectedWrite, PlannedAction, PlannedRun
from consequa_x.support.lenient import Json
from consequa_x.verification.context import AttemptNote, Context
from consequa_x.verification.demand import Demand
from consequa_x.verification.layout import CREATIONS, NO_COLUMN
from consequa_x.verification.rows import Row

_make_action, _make_observation = unchecked(Action), unchecked(Observation)


class Address(NamedTuple):
    """Where a write stands in an audit."""

    run: int
    action: int
    write: int


class Case(msgspec.Struct, eq=False):
    address: Address
    run: PlannedRun
    planned: PlannedAction
    write: ExpectedWrite
    terms: Terms
    read: SourceRead
    demand: Demand
    equals_settled_ms: int = 0
    """When no call with its key or its values can land any more."""

    @property
    def creates(self) -> bool:
        return self.terms.predicate in CREATIONS

    @property
    def settled_ms(self) -> int:
        return settled_ms(self.planned, self.terms)

    def is_about(self, row: Row) -> bool:
        return self.demand.where.matches(row.values) or row.id in self.demand.context.unmoved

    def learn(self, **facts: object) -> None:
        self.demand.context = replace(self.demand.context, **facts)

    def observation(self, records: list[Payload]) -> Observation:
        """The part of the read that this write is judged on."""
        read, as_of_ms = self.read, _as_of(self.run, self.read)
        return _make_observation(
            observation_id=f"{self.demand.contract.contract_id}:{read.label}",
            source=read.name,
            observed_at_ms=max(as_of_ms, self.planned.attempts[-1].end),
            as_of_ms=as_of_ms,
            scope=self.write.where | read.scope,
            records=tuple(records),
            complete=read.complete and not self.write.lacking,
            available=read.available,
        )


def settled_ms(action: PlannedAction, terms: Terms) -> int:
    """When no attempt of an action can take effect any more. Only for a run with a clock."""
    last = action.attempts[-1]
    return max(last.end, terms.deadline_after(last.start) if action.lost_an_answer else 0)


def attempt_id(planned: PlannedAction, number: int) -> str:
    return f"{planned.action_id}:attempt-{number}"


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {} if value is None else {"value": value}


def open_cases(position: int, run: PlannedRun, index: int, setting: Setting) -> tuple[Action, list[Case]]:
    """An action of a run with its contract, and a case for each of its writes if it was called at all."""
    planned = run.actions[index]
    attempts, every_terms = planned.attempts, setting.terms_of(planned)
    reads = [setting.reads[terms.source] for terms in every_terms]
    writes = list(planned.writes)
    for number, terms in enumerate(every_terms):
        if terms.names_columns and reads[number].spellings:
            writes[number] = _as_the_source_names(writes[number], reads[number].spellings)
            every_terms[number] = terms.of(replace(writes[number], times=1))
    started = attempts[-1].start if attempts else planned.start
    times = [
        (terms.deadline_after(started), terms.stays_ms) if run.clocked else (_as_of(run, read), 0)
        for terms, read in zip(every_terms, reads, strict=True)
    ]
    contract_id = planned.contract_id or planned.action_id
    contract, parts = contract_of(contract_id, planned.composite, every_terms, writes, times)
    action = _make_action(
        action_id=planned.action_id,
        actor=run.agent,
        name=planned.tool,
        arguments=as_object(attempts[0].arguments) if attempts else {},
        registered_at_ms=planned.start,
        contract=contract,
        idempotency_key=planned.key,
    )
    cases = []
    for number, (write, terms) in enumerate(zip(writes, every_terms, strict=True)) if attempts else ():
        layout = setting.tools[planned.entry].layouts[write.spec]
        if terms.names_columns and layout.scope_fields != tuple(write.where):
            layout = replace(layout, scope_fields=tuple(write.where))
        demand = Demand(action, parts[number], layout, _context(run, planned, write, terms))
        cases.append(Case(Address(position, index, number), run, planned, write, terms, reads[number], demand))
    return action, cases


def _as_the_source_names(write: ExpectedWrite, spellings: dict[str, str | None]) -> ExpectedWrite:
    """Two calls may name one column `Due Date` and `due_date`, and a call may name one that there is not."""
    if absent := next((name for name in write.expected if spellings.get(name, name) is None), None):
        return replace(write, lacking={NO_COLUMN: absent, absent: absent} | (write.lacking or {}))
    where, expected = ({spellings.get(k) or k: v for k, v in each.items()} for each in (write.where, write.expected))
    written = write.written and tuple(spellings.get(name) or name for name in write.written)
    return replace(write, where=where, expected=expected, written=written)


def _as_of(run: PlannedRun, read: SourceRead) -> int:
    return read.as_of_ms if run.clocked else run.steps + 1


def _context(run: PlannedRun, planned: PlannedAction, write: ExpectedWrite, terms: Terms) -> Context:
    attempts = [
        AttemptNote(attempt_id(planned, number), each.start, each.status, each.end if each.status else None)
        for number, each in enumerate(planned.attempts, 1)
    ]
    links = tuple(write.links if len(write.links) < 2 else {encode(link): link for link in write.links}.values())
    return Context(
        time_base=TimeBase.UNIX_MS if run.clocked else TimeBase.STEPS,
        attempts=tuple(attempts),
        id_links=links if terms.links_by_id else (),
        key_links=() if terms.links_by_id else links,
        differing_arguments=planned.differing_arguments if len(attempts) > 1 else (),
        where=None if write.where.items() <= write.expected.items() else write.where,
    )
