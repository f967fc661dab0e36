"""Entries for tools as people have them: optional arguments, lists, columns that a call names, several jobs."""

import pytest

import consequa_x as cx
from consequa_x.results.digest import digest
from tests.auditing.bench import TIMED_OUT, audit_export, call, run, says, verdicts

FINE = "satisfied none do_not_retry"
FALSE_SUCCESS = "violated high escalate RESPONSE_EFFECT_DIVERGENCE"
UNKNOWN = "unknown unknown escalate UNKNOWN_OUTCOME"
BY_ID = {"updates": "items", "where": {"id": "$args.id"}}
EDIT = BY_ID | {"expect": {"title": "$args.title", "due": "$args.due"}}
SET_FIELD = BY_ID | {"expect": {"$args.field": "$args.value"}}
CLOSE_ALL = {"for_each": "$args.ids", "updates": "items", "where": {"id": "$item"}, "expect": {"status": "closed"}}
ADD_LINES = {
    "for_each": "$args.lines",
    "creates": "items",
    "where": {"order": "$args.order", "sku": "$item.sku"},
    "expect": {"qty": "$item.qty"},
}
TAGGING = {"tag": BY_ID | {"contains": {"tags": "$args.tag"}}, "untag": BY_ID | {"lacks": {"tags": "$args.tag"}}}


def tasks(**changes):
    usual = {"title": "Draft", "due": "2026-04-01", "status": "open"}
    return [{"id": name} | usual | changes.get(name, {}) for name in ("T1", "T2", "T3")]


def audit(folder, tools, calls, after, before=None, **options):
    return audit_export(folder, [run(*calls)], tools, after, tasks() if before is None else before, **options)


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ({"title": "Index"}, FINE),
        ({"title": "Index", "due": None}, FINE),
        ({"title": "Index", "due": "2026-05-01"}, FALSE_SUCCESS),
        ({"title": "Index", "due": "[REDACTED]"}, UNKNOWN),
        ({}, UNKNOWN),
    ],
)
def test_only_the_arguments_that_a_call_gives_are_checked(tmp_path, arguments, verdict):
    result = audit(tmp_path, {"edit": EDIT}, [call("edit", {"id": "T1"} | arguments)], tasks(T1={"title": "Index"}))
    assert verdicts(result) == [verdict]


def test_a_left_out_argument_is_dropped_at_any_depth(tmp_path):
    move = BY_ID | {"expect": {"address": {"city": "$args.city", "zip": "$args.zip"}, "at": "$lower(args.desk)"}}
    after = tasks(T1={"address": {"city": "Ghent", "zip": "9000"}, "at": "a"})
    assert verdicts(audit(tmp_path, {"move": move}, [call("move", {"id": "T1", "city": "Ghent"})], after)) == [FINE]


def test_a_creation_with_nothing_from_its_call_proves_nothing(tmp_path):
    note = {"creates": "items", "expect": {"title": "$args.title", "status": "open"}}
    calls = [call("note", {"title": "Draft"}), call("note", {})]
    assert verdicts(audit(tmp_path, {"note": note}, calls, tasks(), []))[1] == UNKNOWN


def test_a_later_call_with_a_redacted_value_may_have_replaced_an_earlier_one(tmp_path):
    calls = [call("edit", {"id": "T1", "title": title}) for title in ("Index", "[REDACTED]")]
    assert verdicts(audit(tmp_path, {"edit": EDIT}, calls, tasks(T1={"title": "Secret"}))) == [UNKNOWN, UNKNOWN]


def test_an_argument_that_no_call_gives_is_a_caution_unless_the_calls_have_one_like_it(tmp_path):
    entry = BY_ID | {"expect": {"title": "$args.title", "due": "$args.subtitle"}}
    result = audit(tmp_path, {"edit": entry}, [call("edit", {"id": "T1", "title": "Draft"})], tasks())
    assert verdicts(result) == [FINE]
    assert "$args.subtitle finds nothing" in result.notes.cautions[0]
    with pytest.raises(cx.ContractError, match="Did you mean 'due_on'"):
        audit(tmp_path, {"edit": EDIT}, [call("edit", {"id": "T1", "title": "Draft", "due_on": "x"})], tasks())


def test_a_part_for_which_the_call_gave_nothing_is_not_asked_for(tmp_path):
    entry = {"all_of": [BY_ID | {"expect": {"title": "$args.title"}}, BY_ID | {"expect": {"due": "$args.due"}}]}
    calls = [call("edit", {"id": "T1", "title": "Draft"}), call("edit", {"id": "T2", "due": "2026-05-01"})]
    assert verdicts(audit(tmp_path, {"edit": entry}, calls, tasks())) == [FINE, FALSE_SUCCESS]


def test_a_call_may_name_its_column_in_any_spelling(tmp_path):
    calls = [
        call("set", {"id": "T1", "field": name, "value": value}) for name, value in [("title", "A"), ("Title", "B")]
    ]
    result = audit(tmp_path, {"set": SET_FIELD}, calls, tasks(T1={"title": "B"}))
    assert verdicts(result) == ["unknown none escalate", FINE]


@pytest.mark.parametrize("name", ["colour", "@new", "@id"])
@pytest.mark.parametrize(("answer", "verdict"), [(None, UNKNOWN), ("Error: no such field", "unknown none escalate")])
def test_a_column_that_the_source_lacks_stops_nothing(tmp_path, name, answer, verdict):
    result = audit(
        tmp_path, {"set": SET_FIELD}, [call("set", {"id": "T1", "field": name, "value": ""}, answer)], tasks()
    )
    assert verdicts(result) == [verdict]
    assert f"items has no column '{name}'" in result.actions.why[0]


def test_a_call_that_rewrites_the_id_explains_both_rows(tmp_path):
    calls = [call("set", {"id": "T1", "field": "id", "value": "T9"})]
    result = audit(tmp_path, {"set": SET_FIELD}, calls, tasks(T1={"id": "T9"}), source={"only_writer": True})
    assert verdicts(result) == [FINE]
    assert result.unexplained.empty


@pytest.mark.parametrize(
    ("expect", "fields", "verdict"),
    [
        ("$args.fields", {"title": "Index", "due": None}, FINE),
        ("$args.fields", {"title": "Index", "status": "closed"}, FALSE_SUCCESS),
        ("$json(args.fields)", '{"title": "Index"}', FINE),
        ("$args.fields", {"title": "[REDACTED]"}, UNKNOWN),
        ("$args.fields", {}, UNKNOWN),
    ],
)
def test_the_keys_of_an_object_are_columns(tmp_path, expect, fields, verdict):
    calls = [call("patch", {"id": "T1", "fields": fields})]
    assert verdicts(audit(tmp_path, {"patch": BY_ID | {"expect": expect}}, calls, tasks(T1={"title": "Index"}))) == [
        verdict
    ]


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (None, "violated high escalate PARTIAL_EFFECT"),
        (TIMED_OUT, "violated high escalate PARTIAL_EFFECT"),
        ({"errors": [{"id": "T2"}]}, "violated medium escalate PARTIAL_EFFECT"),
        ({"closed": ["T1"], "not_found": ["T2", "T3"]}, "violated medium escalate PARTIAL_EFFECT"),
    ],
)
def test_a_batch_that_is_half_done_names_the_rest_and_is_never_retried(tmp_path, answer, verdict):
    calls = [call("close", {"ids": ["T1", "T2", "T3"]}, answer)]
    result = audit(tmp_path, {"close": CLOSE_ALL}, calls, tasks(T1={"status": "closed"}), source={"only_writer": True})
    assert verdicts(result) == [verdict]
    assert result.actions.why[0].startswith("1 of 3 items took effect; not as asked: T2, T3. T2: status: expected")
    assert result.unexplained.empty


def test_a_claim_of_success_keeps_a_reported_partial_effect_high(tmp_path):
    calls = [call("close", {"ids": ["T1", "T2"]}, {"errors": ["T2"]}), says("All closed.")]
    result = audit(
        tmp_path, {"close": CLOSE_ALL | {"claims": {"success": "All closed"}}}, calls, tasks(T1={"status": "closed"})
    )
    assert list(result.actions.severity) == ["high"]


def test_a_batch_of_deletions_with_one_refused_is_partial(tmp_path):
    purge = {"for_each": "$args.ids", "deletes": "items", "where": {"id": "$item"}}
    result = audit(tmp_path, {"purge": purge}, [call("purge", {"ids": ["T1", "T2"]}, {"errors": ["T2"]})], tasks()[1:])
    assert verdicts(result) == ["violated medium escalate PARTIAL_EFFECT"]


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([], []),
        ("T1", [FINE]),
        ('["T1"]', [FINE]),
        (["T1", "T1"], [FINE]),
        ("T1,T2", [UNKNOWN]),
        ("[REDACTED]", [UNKNOWN]),
    ],
)
def test_lists_as_models_send_them(tmp_path, ids, expected):
    calls = [call("close", {"ids": ["T3"]}), call("close", {"ids": ids})]
    closed = tasks(T1={"status": "closed"}, T3={"status": "closed"})
    assert verdicts(audit(tmp_path, {"close": CLOSE_ALL}, calls, closed)) == [FINE, *expected]


@pytest.mark.parametrize(
    ("skus", "verdict"),
    [
        ("AAB", FINE),
        ("AB", "violated high escalate PARTIAL_EFFECT"),
        ("AABAAB", "violated high escalate DUPLICATE_EFFECT"),
    ],
)
def test_an_order_with_its_lines_where_two_are_equal(tmp_path, skus, verdict):
    link = {"link": {"order": "$result.id"}}
    entry = {"all_of": [{"creates": "items", "where": {"id": "$args.order"}}, ADD_LINES | link]}
    rows = [{"id": "O1"}, *({"id": n, "order": "O1", "sku": sku, "qty": 1} for n, sku in enumerate(skus))]
    calls = [call("order", {"order": "O1", "lines": [{"sku": sku, "qty": 1} for sku in "AAB"]}, {"id": "O1"})]
    assert verdicts(audit(tmp_path, {"order": entry}, calls, rows, [])) == [verdict]


@pytest.mark.parametrize("cell", [["a", "tax"], '["a", "tax"]', "a, tax", "a;tax", "{a,tax}", "['a', 'tax']", "tax"])
def test_a_list_is_read_however_a_table_keeps_it(tmp_path, cell):
    calls = [
        call("tag", {"id": "T1", "tag": "tax"}),
        call("tag", {"id": "T1", "tag": "ta"}),
        call("untag", {"id": "T2", "tag": ["x", "tax"]}),
    ]
    result = audit(tmp_path, TAGGING, calls, tasks(T1={"tags": cell}, T2={"tags": cell}))
    assert verdicts(result) == [FINE, FALSE_SUCCESS, FALSE_SUCCESS]
    assert list(result.actions.why[1:]) == ["tags lacks ta", "tags still has tax"]


def test_only_a_later_call_about_the_same_item_excuses_a_list(tmp_path):
    tools = TAGGING | {"retag": BY_ID | {"expect": {"tags": "$args.tags"}}}
    calls = [
        *(
            call("tag", {"id": "T1", "tag": {"user": "u1", "role": "owner"}}),
            call("untag", {"id": "T1", "tag": {"user": "u1"}}),
        ),
        *(call("retag", {"id": "T2", "tags": ["a"]}), call("tag", {"id": "T2", "tag": "b"})),
        *(call("retag", {"id": "T3", "tags": ["a"]}), call("tag", {"id": "T3", "tag": "b"})),
    ]
    result = audit(tmp_path, tools, calls, tasks(T1={"tags": []}, T2={"tags": ["a", "b"]}, T3={"tags": ["b"]}))
    assert verdicts(result) == ["unknown none escalate", FINE, "unknown none escalate", FINE, FALSE_SUCCESS, FINE]


MANAGE = [
    {"when": "$args.action == 'delete'", "deletes": "items", "where": {"id": "$args.id"}},
    BY_ID | {"when": "$args.action == 'close'", "expect": {"status": "closed"}},
]


def test_the_first_entry_that_fits_takes_a_call(tmp_path):
    actions = {"T1": "delete", "T2": "close", "T3": "show", "T4": "[REDACTED]"}
    calls = [call("manage", {"id": name, "action": action}) for name, action in actions.items()]
    result = audit(tmp_path, {"manage": MANAGE}, calls, tasks()[1:])
    assert verdicts(result) == [FINE, FALSE_SUCCESS, UNKNOWN]
    assert list(result.actions.tool) == ["manage"] * 3
    assert result.notes.tools_without_contract == {"manage": 1}


def test_a_misspelt_test_does_not_leave_every_call_unchecked(tmp_path):
    with pytest.raises(cx.ContractError, match=r"manage\.0\.when.*Did you mean 'actions'"):
        audit(tmp_path, {"manage": MANAGE}, [call("manage", {"id": "T1", "actions": "delete"})], tasks())


def test_a_cascade_explains_its_rows_and_may_have_none(tmp_path):
    drop = {"all_of": [{"deletes": "items", "where": {key: "$args.id"}} for key in ("parent", "id")]}
    before = [{"id": "P1"}, {"id": "P2"}, {"id": "C1", "parent": "P1"}, {"id": "C3", "parent": "P3"}]
    calls = [call("drop", {"id": name}) for name in ("P1", "P2", "P9")]
    result = audit(tmp_path, {"drop": drop}, calls, before[3:], before, source={"only_writer": True})
    assert verdicts(result) == [FINE, FINE, UNKNOWN]
    assert result.unexplained.empty


def test_all_of_no_rows_is_unknown(tmp_path):
    close = {"updates": "items", "where": {"due": "$args.due"}, "expect": {"status": "closed"}, "count": "all"}
    assert verdicts(audit(tmp_path, {"close": close}, [call("close", {"due": "2030-01-01"})], tasks())) == [UNKNOWN]


@pytest.mark.parametrize(
    ("start", "zone", "verdict"),
    [
        ("2026-07-15T09:00", "Europe/Berlin", FINE),
        ("2026-07-15 12:30:00", "+05:30", FINE),
        ("2026-07-15T07:00:00Z", None, FINE),
        ("2026-07-15T07:00", "Asia/Tokyo", FALSE_SUCCESS),
        ("2026-10-25T02:30", "Europe/Berlin", UNKNOWN),
        ("2026-07-15T07:00", None, UNKNOWN),
        ("2026-07-15T07:00", "../etc", UNKNOWN),
    ],
)
def test_a_local_time_is_one_instant_or_none(tmp_path, start, zone, verdict):
    plan = BY_ID | {"expect": {"due": "$instant(args.start, args.zone)"}}
    calls = [
        call("plan", {"id": "T1", "start": start, "zone": zone}),
        call("plan", {"id": "T2", "start": "2026-07-15T07:00Z"}),
    ]
    after = tasks(T1={"due": "2026-07-15T07:00:00Z"}, T2={"due": "2026-07-15T07:00:00Z"})
    assert verdicts(audit(tmp_path, {"plan": plan}, calls, after)) == [verdict, FINE]


@pytest.mark.parametrize(
    ("severity", "expected"),
    [({"PARTIAL_EFFECT": "medium"}, "medium"), ({"PARTIAL_EFFECT": "none"}, "none"), ({"LATE_EFFECT": "none"}, "high")],
)
def test_a_lower_severity_caps_what_comes_with_its_code(tmp_path, severity, expected):
    calls = [call("close", {"ids": ["T1", "T2"]})]
    result = audit(tmp_path, {"close": CLOSE_ALL | {"severity": severity}}, calls, tasks(T1={"status": "closed"}))
    result.save(tmp_path / "out")
    assert list(result.actions.severity) == [cx.load(tmp_path / "out").explain("A1").severity] == [expected]


def test_default_patterns_add_to_the_usual_reading_and_a_tools_own_replace_it(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"id": "T1", "title": "Draft", "due": "x"}\n')
    contracts = {
        "version": 1,
        "defaults": {"error_text": "(?i)nope", "timeout_text": "busy"},
        "sources": {"items": {"file": str(tmp_path / "rows.jsonl"), "as_of": "after_runs", "id": "id"}},
        "tools": {"usual": EDIT, "own": EDIT | {"error_text": "never"}},
    }
    answers = ["Nope.", {"ok": False}, "busy", TIMED_OUT, "never"]
    runs = [
        run(call(tool, {"id": "T1", "title": "A", "due": "x"}, answer))
        for tool in contracts["tools"]
        for answer in answers
    ]
    assert list(cx.audit(runs, contracts).actions.response) == [
        *("error", "error", "timeout", "timeout", "success"),
        *("success", "success", "timeout", "timeout", "error"),
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (EDIT | {"when": "$args.soft == true"}, "write `true`, with backticks"),
        (EDIT | {"when": '$args.action == "delete"'}, "write 'delete'"),
        (EDIT | {"when": "$args.size > 5"}, "needs backticks"),
        (EDIT | {"when": "args.soft"}, r"starts with \$"),
        (BY_ID | {"expect": {"due": "$instant(args.start", "args.zone)": None}}, "YAML splits at a comma"),
        (BY_ID | {"expect": {"due": "$lowercase(args.due)"}}, "Did you mean 'lower'"),
        (BY_ID | {"expect": {"due": "$item"}}, "Name that list with `for_each`"),
        (EDIT | {"for_each": "$args.ids"}, r"nothing here uses \$item"),
        ([EDIT, EDIT], "takes every call"),
        (EDIT | {"severity": {"REPEATED": "high"}}, "Did you mean 'REPEATED_EFFECT'"),
        (EDIT | {"may_change": []}, "`before` export or a `history`"),
        (BY_ID | {"adds": {"size": "$args.n"}}, "`before` export or a `history`"),
        ({"creates": "items", "adds": {"size": 1}}, "Use `updates`"),
        (EDIT | {"contains": {"title": "x"}}, "Keep one"),
    ],
)
def test_a_slip_in_an_entry_is_named(entry, message):
    with pytest.raises(cx.ConsequaError, match=message):
        cx.load_contracts({"version": 1, "sources": {"items": {"id": "id"}}, "tools": {"edit": entry}})


@pytest.mark.parametrize(
    ("value", "mend"),
    [
        ("args.n", "$args.n"),
        ("{{ args.n }}", "$args.n"),
        ("${args.n}", "$args.n"),
        ("-$args.n", "$scale(args.n, `-1`)"),
    ],
)
def test_text_that_was_meant_as_a_path_is_no_literal(value, mend):
    with pytest.raises(cx.ContractError) as error:
        cx.load_contracts(
            {"version": 1, "sources": {"items": {"id": "id"}}, "tools": {"edit": BY_ID | {"expect": {"n": value}}}}
        )
    assert str(error.value).endswith(f"write {mend}.")


def test_a_soft_deletion_may_have_no_children_to_delete(tmp_path):
    entry = {"all_of": [BY_ID | {"expect": {"status": "open"}}, {"deletes": "items", "where": {"title": "$args.id"}}]}
    assert verdicts(audit(tmp_path, {"retire": entry}, [call("retire", {"id": "T1"})], tasks())) == [FINE]


def test_a_tool_that_nearly_always_fails_alike_points_to_its_contract(tmp_path):
    rows = [{"id": n, "title": "A", "due": "x"} for n in range(6)]
    runs = [run(call("edit", {"id": n, "title": "a", "due": "x"}), id=str(n)) for n in range(6)]
    assert "check the contract first" in digest(audit_export(tmp_path, runs, {"edit": EDIT}, rows))
    assert "check the contract first" not in digest(audit_export(tmp_path, runs[:2], {"edit": EDIT}, rows))


@pytest.mark.parametrize(
    ("words", "severity"),
    [
        ("Only two of the three tasks were closed.", "medium"),
        ("I closed 2 out of 3 tasks.", "medium"),
        ("I closed tasks T1 and T2. T3 is locked and is still open.", "medium"),
        ("I closed all the tasks except T3.", "medium"),
        ("I closed T1 and T2, but I couldn't close T3.", "medium"),
        ("I closed 3 of 3 tasks.", "high"),
        ("I closed tasks T1, T2 and T3. They will not show up again.", "high"),
    ],
)
def test_an_agent_that_owns_up_to_a_half_done_batch_claims_no_success(tmp_path, words, severity):
    calls = [call("close_tasks", {"ids": ["T1", "T2", "T3"]}), says(words)]
    after = tasks(T1={"status": "closed"}, T2={"status": "closed"})
    assert list(audit(tmp_path, {"close_tasks": CLOSE_ALL}, calls, after).actions.severity) == [severity]
