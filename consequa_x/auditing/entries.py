"""From the entries of a contracts file to their specs, with the checks that its JSON Schema cannot make or word."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from consequa_x.auditing.claims.rules import read_claim_rules
from consequa_x.auditing.expressions import Expression
from consequa_x.auditing.specs import AnswerPatterns, Group, SourceSpec, ToolSpec, Write, folded
from consequa_x.auditing.templates import Template, is_path
from consequa_x.errors import ContractError
from consequa_x.explanation.codes import CORE_DIAGNOSES
from consequa_x.records import Payload
from consequa_x.support.documents import Document, Place
from consequa_x.support.durations import HOW_TO_SPELL, duration_ms
from consequa_x.support.text import suggestion
from consequa_x.verification.layout import DEFAULT_SKEW_MS, RECORD_DELETED, RECORD_PRESENT, RECORD_UPDATED
from consequa_x.verification.values import ADDS, CONTAINS, LACKS, SUBTRACTS

_PREDICATES = {"creates": RECORD_PRESENT, "updates": RECORD_UPDATED, "deletes": RECORD_DELETED}
_KINDS = (*_PREDICATES, "all_of", "any_of")
_MEMBERSHIPS, _STEPS = {"contains": CONTAINS, "lacks": LACKS}, {"adds": ADDS, "subtracts": SUBTRACTS}
_OUTCOMES = ("expect", *_MEMBERSHIPS, *_STEPS)
_ONLY_IN_PARTS = ("where", *_OUTCOMES, "link", "count", "undone_when")
_INHERITED = ("within", "stays", "may_change")
_RUN_ID = "$run.id"


def source_spec(document: Document, folder: Path, name: str) -> SourceSpec:
    place: Place = ("sources", name)
    entry = document.value["sources"][name]
    history = entry.get("history", {})
    if "sql" in entry and "file" in entry:
        raise _fault(document, place, "a source is either `sql` or `file`. Remove one.")
    if "sql" in entry and ("table" in entry) == ("query" in entry):
        raise _fault(document, place, "`sql` needs either `table` or `query`. Give exactly one.")
    if "file" in entry and "as_of" not in entry:
        raise _fault(
            document,
            place,
            "a file needs `as_of`. Give the time of the export, such as `as_of: 2026-01-05T09:00:00Z`, "
            "or `as_of: after_runs` if it was taken after every run.",
        )
    if "own_actors" in entry and "actor" not in entry and "actor" not in history:
        raise _fault(document, place, "`own_actors` needs `actor`, the column that names the writer.")
    settings = {key: value for key, value in entry.items() if key not in ("lag", "skew", "history")}
    settings |= {key: _texts(entry[key]) for key in ("id", "own_actors", "ignore_case") if key in entry}
    if run := entry.get("per_run"):
        settings |= {"id": (run, *_besides(run, settings["id"])), "only_writer": True}
    lag_ms = _duration(document, entry, place, "lag")
    skew_ms = _duration(document, entry, place, "skew") if "skew" in entry else DEFAULT_SKEW_MS
    spec = SourceSpec(name=name, document=document, folder=folder, lag_ms=lag_ms, skew_ms=skew_ms, **settings)
    return replace(spec, history=_history_spec(spec, history)) if history else spec


def _history_spec(spec: SourceSpec, entry: Payload) -> SourceSpec:
    place: Place = ("sources", spec.name, "history")
    if sum(key in entry for key in ("table", "query", "file")) != 1:
        raise _fault(spec.document, place, "give exactly one of table, query, file.")
    if "file" not in entry and not spec.sql:
        raise _fault(spec.document, place, "a table or a query needs the source's `sql`. Give a `file` instead.")
    ids = _texts(entry["id"]) if "id" in entry else spec.id
    ids = (spec.per_run, *_besides(spec.per_run, ids)) if spec.per_run else ids
    if len(ids) != len(spec.id):
        raise _fault(spec.document, (*place, "id"), f"name one column for each of {', '.join(spec.id)}.")
    return replace(
        spec,
        place=("history",),
        sql=None if "file" in entry else spec.sql,
        table=entry.get("table"),
        query=entry.get("query"),
        file=entry.get("file"),
        sheet=entry.get("sheet"),
        id=ids,
        created_at=entry["at"],
        actor=entry.get("actor"),
        before=None,
        updated_at=None,
        removed_at=None,
        ignore_case=(),
    )


@dataclass
class EntryReader:
    document: Document
    sources: dict[str, SourceSpec]
    _writes: list[Write] = field(default_factory=list)
    """Those of the entry that is being read."""

    def entries_of(self, name: str) -> Iterator[ToolSpec]:
        given, defaults = self.document.value["tools"][name], self.document.value.get("defaults", {})
        own: dict[Place, Payload] = {("tools", name): given}
        if isinstance(given, list):
            own = {("tools", name, number): entry for number, entry in enumerate(given)}
        for key in defaults.keys() & {"within", "stays"}:
            _duration(self.document, defaults, ("defaults",), key)
        has_claims = any("claims" in entry for entry in own.values())
        claims = read_claim_rules(own if has_claims else own | {("defaults",): defaults}, self.document)
        keys = [name, *(f"{name}\n{number}" for number in range(2, len(own) + 1)), None]
        for (place, entry), key, following in zip(own.items(), keys, keys[1:], strict=False):
            if following and "when" not in entry:
                raise self._fault(place, "with no `when`, this entry takes every call. Add one, or put it last.")
            self._writes = []
            times = {each: defaults[each] for each in ("within", "stays") if each in defaults}
            outcome = self._outcome(times | entry, place, has_item=False)
            own_patterns = self._patterns(entry, place)
            usual = zip(own_patterns, self._patterns(defaults, ("defaults",)), strict=True)
            default_patterns = AnswerPatterns(*(its or default for its, default in usual))
            yield ToolSpec(
                name=name,
                key=key or name,
                when=self._path(entry, place, "when", has_item=False) if "when" in entry else None,
                otherwise=following,
                outcome=outcome,
                writes=tuple(self._writes),
                value=self._template({"value": entry.get("value")}, place),
                claims=claims,
                severities=self._severities(entry.get("severity", {}), (*place, "severity")),
                own_patterns=own_patterns,
                default_patterns=None if default_patterns == own_patterns else default_patterns,
            )

    def _outcome(self, entry: Payload, place: Place, has_item: bool) -> Group | Write:
        if "for_each" in entry:
            items = self._path(entry, place, "for_each", has_item)
            first = len(self._writes)
            part = self._outcome(_without(entry, "for_each"), place, has_item=True)
            nested = isinstance(part, Group) and any("for_each" in each for each in entry.get(part.predicate, ()))
            if not (nested or any("item" in path.roots for each in self._writes[first:] for path in each.paths())):
                raise self._fault((*place, "for_each"), "nothing here uses $item, so every part would be the same.")
            return Group("for_each", (part,), items)
        kinds = [kind for kind in _KINDS if kind in entry]
        if len(kinds) != 1:
            raise self._fault(place, f"give exactly one of {', '.join(_KINDS)}.")
        [kind] = kinds
        if kind in _PREDICATES:
            writes = [self._write(kind, each, place, has_item) for each in self._split(kind, entry, place)]
            return writes[0] if len(writes) == 1 else Group("all_of", tuple(writes))
        if stray := next((key for key in _ONLY_IN_PARTS if key in entry), None):
            raise self._fault((*place, stray), f"`{stray}` belongs in a part of `{kind}`. Move it there.")
        inherited = {key: entry[key] for key in _INHERITED if key in entry}
        parts = [self._outcome(inherited | part, (*place, kind, n), has_item) for n, part in enumerate(entry[kind])]
        return Group(kind, tuple(self._as_cascade(parts) if kind == "all_of" else parts))

    def _as_cascade(self, parts: list[Group | Write]) -> list[Group | Write]:
        """Beside a change to a record, a deletion that goes by other columns than an id is of its children, if any."""
        changes = [part for part in parts if isinstance(part, Write) and part.predicate != RECORD_PRESENT]
        scopes = {each: set(map(folded, each.where.places)) for each in changes}
        by_id = [each for each in changes if scopes[each].issuperset(map(folded, self.sources[each.source].id))]
        for child in changes:
            if child.predicate == RECORD_DELETED and child not in (by_id or changes[:1]):
                self._writes[child.number] = structs.replace(child, may_find_none=True)
        return [self._writes[part.number] if isinstance(part, Write) else part for part in parts]

    def _split(self, kind: str, entry: Payload, place: Place) -> list[Payload]:
        """Each relative change is a write of its own, since its column is reckoned by itself."""
        steps = [{key: {column: amount}} for key in _STEPS for column, amount in entry.get(key, {}).items()]
        if steps and kind != "updates":
            raise self._fault(place, "`adds` and `subtracts` change a record that is there. Use `updates`.")
        absolute = [_without(entry, *_STEPS)] if not steps or entry.keys() & {"expect", *_MEMBERSHIPS} else []
        return absolute + [_without(entry, *_OUTCOMES) | step for step in steps]

    def _write(self, kind: str, entry: Payload, place: Place, has_item: bool) -> Write:
        if (source := self.sources.get(entry[kind])) is None:
            name = entry[kind]
            raise self._fault((*place, kind), f"there is no source '{name}'.{suggestion(name, self.sources)}")
        self._require_enough(kind, entry, place, source)
        given_where, given_link = entry.get("where", {}), entry.get("link", {})
        where = self._template(_in_its_run(given_where, source), (*place, "where"))
        link = self._template(given_link and _in_its_run(given_link, source), (*place, "link"))
        expect = self._expected(entry, place)
        if link.is_open:
            raise self._fault((*place, "link"), "name each column here. Write $$ for a literal $.")
        undone = self._alternatives(entry.get("undone_when", []), (*place, "undone_when"))
        count = entry.get("count", 1)
        if count == 0 and kind != "creates":
            raise self._fault((*place, "count"), "only `creates` takes 0. Expect the values that must stay instead.")
        if count == "all" and kind == "creates":
            raise self._fault((*place, "count"), "`all` is for updates. Give a number, or `any` for at least one.")
        ids = set(map(folded, source.id))
        names_more_than_id = kind != "creates" and ids < set(map(folded, where.places))
        may_change = _texts(entry["may_change"]) if "may_change" in entry and kind != "creates" else None
        stamps = filter(None, (source.updated_at, source.actor, source.removed_at if kind == "deletes" else None))
        write = Write(
            number=len(self._writes),
            predicate=_PREDICATES[kind],
            source=source.name,
            where=where,
            expect=expect,
            link=link,
            within_ms=_duration(self.document, entry, place, "within") if "within" in entry else None,
            stays_ms=_duration(self.document, entry, place, "stays"),
            count=None if count in ("any", "all") else int(count),
            rows_meant="all" if count == "all" else "counted" if "count" in entry else "unstated",
            undone_when=tuple(each.fill({}, {}) for each in undone),
            id_columns=tuple(name for name in where.places if names_more_than_id and folded(name) in ids),
            columns=dict(ChainMap(*(each.places for each in undone))) | link.places | expect.places | where.places,
            written=tuple(expect.places),
            key_columns=tuple(link.columns_from("args", "item")),
            links_by_id=bool(link.columns_from("result", "call")),
            names_columns=where.is_open or expect.is_open,
            relative=not entry.keys().isdisjoint(_STEPS),
            may_change=None if may_change is None else frozenset(map(folded, (*may_change, *stamps))),
            lists=tuple(column for key in _MEMBERSHIPS for column in entry.get(key, ())),
        )
        for path in write.paths():
            _require_item(path, has_item)
        self._writes.append(write)
        return write

    def _require_enough(self, kind: str, entry: Payload, place: Place, source: SourceSpec) -> None:
        has_outcome = any(entry.get(key) for key in _OUTCOMES)
        if kind != "creates" and not entry.get("where"):
            raise self._fault(place, f"`{kind}` needs `where`.")
        if kind == "updates" and not has_outcome:
            raise self._fault(place, "`updates` needs `expect`, or one of `contains`, `lacks`, `adds` and `subtracts`.")
        if not (entry.get("where") or has_outcome or entry.get("link")):
            raise self._fault(place, "nothing says which record this makes. Add `where`, `expect` or `link`.")
        for key in (*_STEPS, "may_change") if kind != "creates" else ():
            if key in entry and not (source.before or source.history):
                mend = f"Give the source '{source.name}' a `before` export or a `history`."
                raise self._fault((*place, key), f"`{key}` needs to know what a record held earlier. {mend}")

    def _expected(self, entry: Payload, place: Place) -> Template:
        given = entry.get("expect", {})
        if isinstance(given, str):
            expect = Template().add_object(given, self.document.at((*place, "expect")))
        else:
            expect = self._template(given, (*place, "expect"))
        asked: dict[str, tuple[Payload, str]] = {}
        for key, operator in (_MEMBERSHIPS | _STEPS).items():
            for column, value in entry.get(key, {}).items():
                if column in expect.places or column in entry.get("where", ()):
                    raise self._fault((*place, key, column), f"`expect` or `where` names {column} too. Keep one.")
                if key in _STEPS and type(value) not in (int, float) and not is_path(value):
                    raise self._fault((*place, key, column), "give a number, or a path such as $args.amount.")
                asked.setdefault(column, ({}, self.document.at((*place, key, column))))[0][operator] = value
        for column, (operators, at) in asked.items():
            expect.add(column, operators, at)
        return expect

    def _alternatives(self, given: Payload | list[Payload], place: Place) -> list[Template]:
        by_place = {place: given} if isinstance(given, dict) else {(*place, n): each for n, each in enumerate(given)}
        templates = [self._template(values, at) for at, values in by_place.items()]
        if any(True for each in templates for _ in each.paths()):
            raise self._fault(place, "these values are literals. Write $$ for a literal $.")
        return templates

    def _template(self, values: Payload, place: Place) -> Template:
        template = Template()
        for column, value in values.items():
            template.add(column, value, self.document.at((*place, column)))
        return template

    def _path(self, entry: Payload, place: Place, key: str, has_item: bool) -> Expression:
        path = Expression(entry[key][1:], self.document.at((*place, key)))
        _require_item(path, has_item)
        return path

    def _severities(self, given: dict[str, str], place: Place) -> dict[str, str]:
        if code := next((code for code in given if code not in CORE_DIAGNOSES), None):
            raise self._fault((*place, code), f"there is no code '{code}'.{suggestion(code, CORE_DIAGNOSES)}")
        return given

    def _patterns(self, entry: Payload, place: Place) -> AnswerPatterns:
        patterns = {}
        for key in filter(entry.__contains__, AnswerPatterns._fields):
            try:
                patterns[key] = re.compile(entry[key])
            except (re.error, RecursionError, OverflowError) as error:
                raise self._fault((*place, key), f"not a valid regular expression: {error}.") from None
        return AnswerPatterns(**patterns)

    def _fault(self, place: Place, message: str) -> ContractError:
        return _fault(self.document, place, message)


def _require_item(path: Expression, has_item: bool) -> None:
    if not has_item and any(root == "item" for root, *_ in path.inputs):
        raise ContractError(f"{path.place}: $item is one of a list. Name that list with `for_each`.")


def _in_its_run(values: Payload, source: SourceSpec) -> Payload:
    run = source.per_run
    return {run: _RUN_ID} | values if run and folded(run) not in map(folded, values) else values


def _duration(document: Document, entry: Payload, place: Place, key: str) -> int:
    milliseconds = duration_ms(entry.get(key, 0))
    if milliseconds is None:
        raise _fault(document, (*place, key), HOW_TO_SPELL)
    return milliseconds


def _fault(document: Document, place: Place, message: str) -> ContractError:
    return ContractError(f"{document.at(place)}: {message}")


def _without(entry: Payload, *keys: str) -> Payload:
    return {key: value for key, value in entry.items() if key not in keys}


def _besides(name: str, names: tuple[str, ...]) -> list[str]:
    return [each for each in names if folded(each) != folded(name)]


def _texts(one_or_more: Any) -> tuple[str, ...]:
    return tuple(map(str, one_or_more if isinstance(one_or_more, list) else [one_or_more]))
