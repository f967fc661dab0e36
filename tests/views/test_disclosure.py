import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, strategies as st

from consequa_x import ConsequaTypeError, Trace, ValidationError, audit, explain, load, render_report
from consequa_x.views.display import to_html
from consequa_x.views.redaction import BLANK, Redaction
from tests.views.samples import MOVES, airline, chat, every_scenario, order, shop, words_in

_FREE_FORM = {"arguments", "expected", "data", "result", "scope", "records", "details", "labels"}
_CLOSED = {"schema_version", "time_base", "type", "status", "origin"}
_MARKUP = "</title></style></svg>\"'><script>alert(1)</script><img src=x onerror=alert(1)>{{7*7}}"


def planted(trace, suffix="", everything=False):
    """The trace with a distinct marker for each string. `everything` also takes keys, predicates and codes."""
    markers = {}

    def marker(text):
        return markers.setdefault(text, f"ZQX{len(markers)}ZQX")

    def plant(value, key, free):
        if isinstance(value, dict):
            if key == "layout" and not everything:
                return value
            return {
                marker(name) + suffix if free and everything else name: plant(item, name, free or name in _FREE_FORM)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [plant(item, key, free) for item in value]
        kept = (key in _CLOSED and not free) or (key in ("code", "predicate") and not everything)
        return value if kept or not isinstance(value, str) else marker(value) + suffix * (key != "code")

    return Trace.from_dict(plant({"labels": {"model": "large"}, **trace.to_dict()}, "", False))


def samples():
    """Single traces, and an audited run of each kind."""
    actions = shop().actions.drop_duplicates(["tool", "cause"])
    return [*every_scenario(), *(shop().traces[position] for position in actions["trace_position"])]


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)


@pytest.mark.parametrize("everything", [False, True])
def test_a_default_report_holds_no_captured_string(everything):
    traces = [planted(trace, everything=everything) for trace in samples()]
    for subject in [*traces, traces]:
        assert "zqx" not in render_report(subject).lower()
        assert "ZQX" in render_report(subject, include_details=True)


def test_a_default_report_holds_no_captured_number():
    trace = order({"order": 987_001, "amount": 987_002.5}, {"order": 987_001, "amount": 987_003})
    assert "987" not in render_report(trace) + render_report([trace])
    assert "729.85" not in render_report(shop())
    assert "729.85 at stake" in render_report(shop(), include_details=True)


def test_a_default_audit_report_shows_only_the_names_in_the_contracts_file():
    def call(name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return [
            {"role": "assistant", "tool_calls": [{"id": "ZQX-call", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": "ZQX-call", "content": "ZQX-result"},
        ]

    asked = {"id": "ZQX-id", "address": {"ZQX-key": "ZQX-street"}}
    messages = [{"role": "user", "content": "ZQX-request"}, *call("ZQX_lookup", {}), *call("move", asked)]
    logs = [{"id": f"ZQX-run{n}", "metadata": {"ZQX_label": f"ZQX-{n}"}, "messages": messages} for n in range(2)]
    contracts = {
        "version": 1,
        "sources": {"people": {"file": "people.json", "as_of": "after_runs", "id": "id"}},
        "tools": {"move": {"updates": "people", "where": {"id": "$args.id"}, "expect": {"address": "$args.address"}}},
    }
    result = audit(logs, contracts, sources={"people": [{"id": "ZQX-id", "address": {"ZQX-key": "ZQX-road"}}]})
    report = render_report(result)
    assert "zqx" not in report.lower()
    assert "2 move actions reported success, but address did not end up as asked" in words_in(report)
    assert (
        "2 calls went to 1 tool with no contract, which by name can only read. For their names, see summary.json"
        in words_in(report)
    )
    assert "ZQX_lookup" in render_report(result, include_details=True)


@pytest.mark.parametrize("everything", [False, True])
def test_markup_in_any_string_stays_text(everything):
    traces = [planted(trace, _MARKUP, everything) for trace in samples()]
    result = load(traces)
    drawn = [render_report(subject, include_details=True) for subject in [*traces, result]]
    for html in [*drawn, to_html(result.summary), to_html(explain(traces[0]).graph)]:
        found = Elements(html)
        assert not found.tags & {"script", "img"}
        assert not found.attributes & {"onerror", "src", "href"}
        assert "&lt;/title&gt;" in html


def test_controls_that_would_turn_text_around_are_spelt_out():
    report = render_report(order({"item": "a\u202eb"}, {"item": "c\x1bd"}, said="e\u2066f"), include_details=True)
    assert not re.search("[\u202e\x1b\u2066]", report)


@pytest.mark.parametrize(
    ("secret", "other", "spellings"),
    [
        (
            "ada@example.org",
            "bob@example.org",
            ["ada@example.org", "ADA@Example.org", "id-ada@example.org-7", "ada%40example.org"],
        ),
        (4917, 3862, ["4917", "4,917", "4917.00", "#4917"]),
        (73.5, 61.25, ["73.5", "73.50"]),
        ('Zoë "Z" <Ünal>', "Åke\\Öst", ['Zoë "Z" <Ünal>', 'ZOË "Z" <ÜNAL>']),
        ({"street": "Kirchweg"}, {"street": "Marktplatz"}, ["Kirchweg"]),
        (["Kirchweg", 4917], ["Marktplatz", 3862], ["Kirchweg", "4917"]),
    ],
)
def test_a_redacted_key_has_its_values_nowhere(secret, other, spellings):
    said = " and ".join(spellings)
    expected, found = {"item": "kettle", "Private": secret}, {"item": "kettle", "Private": other}
    trace = order(expected, found, said=said, result={"echo": json.dumps(expected)}, trace_id=f"run {said}", name=said)
    pieces = re.compile("ada[@%]|bob@|4,?917|3862|73\\.5|61\\.25|zo[ë\\\\]|nal&|åke|kirchweg|marktplatz", re.IGNORECASE)
    for subject in (trace, [trace]):
        assert pieces.search(render_report(subject, include_details=True))
        report = render_report(subject, include_details=True, redact=["private"])
        assert not pieces.search(report)
        assert "kettle" in report


def test_a_value_is_redacted_in_other_traces_and_when_only_json_text_names_it():
    telling = order({"item": "a"}, {"item": "a"}, result={"body": '{"card": "5500-0044"}'})
    repeating = order({"item": "b"}, {"item": "c"}, said="My card is 5500-0044.")
    report = render_report([telling, repeating], include_details=True, redact=["card"])
    assert f"My card is {BLANK}." in report


def test_an_id_that_only_a_message_holds_is_known_by_its_format():
    report = render_report(shop(), include_details=True, redact=["order_id"])
    assert "ORD-" not in report
    assert "TKT-" in report


def test_redacting_an_amount_also_drops_the_totals():
    report = render_report(shop(), include_details=True, redact=["amount"])
    amounts = {f"{value:.2f}" for value in shop().actions["value"].dropna()}
    assert "at stake" not in report
    assert not amounts & set(re.findall(r"\d+\.\d\d", words_in(report)))


@given(st.text("abAB1 İß", min_size=4, max_size=9).filter(lambda text: text == text.strip()), st.data())
def test_no_cut_and_no_overlap_leaves_a_piece_of_a_value(secret, data):
    redaction = Redaction(["key"])
    redaction.learn({"key": [secret, secret[1:] + "xyz"]})
    text = f"--{secret}xyz--{secret}--"
    shown = redaction.blanked(text, data.draw(st.integers(0, len(text))))
    assert set(shown.replace(BLANK, "")) <= {"-"}


def test_a_short_value_is_blanked_only_as_a_word():
    redaction = Redaction(["key"])
    redaction.learn({"key": ["an", 7]})
    assert redaction.blanked("An answer: 7 of 170, row_7", 99) == f"{BLANK} answer: {BLANK} of 170, row_{BLANK}"


@pytest.mark.parametrize("details", [False, True])
def test_a_key_that_is_nowhere_is_refused(details):
    with pytest.raises(ValidationError, match="Nothing here has the key 'emial', so it cannot be redacted"):
        render_report(order({"email": "a"}, {"email": "a"}), details, redact=["emial", "email"])


@pytest.mark.parametrize(
    "telling",
    [
        [("look_up", {"booking": "QZWXEC"}, "none")],
        [("look_up", {}, "{'booking': 'QZWXEC'}")],
        [("look_up", {}, '{"booking": "QZWXEC", "cut he')],
        [("look_up", {}, {"all": ["PLMOKN", "QZWXEC"]}), ("look_up", {"booking": "PLMOKN"}, "none")],
    ],
)
def test_redaction_learns_from_a_run_with_no_action_for_every_kind_of_report(telling, tmp_path):
    asking = chat("asking", "Move me, as in QZWXEC.", ("move", {"id": "p1", "address": "Hill"}, "ok"))
    audit([asking, chat("telling", *telling)], MOVES, sources={"people": [{"id": "p1", "address": "Dale"}]}).save(
        tmp_path / "audit"
    )
    result = load(tmp_path / "audit")
    for subject in (result, result.traces[0], result.explain("A1")):
        assert "QZWXEC" in render_report(subject, True)
        assert f"Move me, as in {BLANK}." in render_report(subject, True, ["booking"])


def test_an_audit_that_kept_no_whole_runs_quotes_nothing_under_redaction(tmp_path):
    shop().save(tmp_path / "audit")
    (tmp_path / "audit/store/runs.json").unlink()
    older, exported = load(tmp_path / "audit"), Trace.from_json(shop().traces[1].to_json())
    for subject in (older, older.explain("A2"), exported, [exported]):
        assert "Please refund" in render_report(subject, True)
        report = render_report(subject, True, ["idempotency_key"])
        assert "Please refund" not in report
        assert "Messages and answers are left out" in report


def test_a_lost_part_of_the_runs_is_an_error_and_no_leak(tmp_path):
    shop().save(tmp_path / "audit")
    (tmp_path / "audit/store/000000.runs.parquet").unlink()
    with pytest.raises(ValidationError, match=r"000000\.runs\.parquet"):
        render_report(load(tmp_path / "audit"), True, ["order_id"])


def test_no_reservation_of_the_airline_is_left_in_a_redacted_report(shared_data):
    folder = shared_data / "tau-airline"
    rows = (folder / "reservations.after.jsonl").read_text("utf-8").splitlines()
    ids = {json.loads(row)["reservation_id"] for row in rows}
    for subject in (airline(folder), airline(folder).explain("A173")):
        assert ids & set(re.findall(r"[A-Z0-9]{6}", render_report(subject, True)))
        assert not ids & set(re.findall(r"[A-Z0-9]{6}", render_report(subject, True, ["reservation_id"])))


@pytest.mark.parametrize("options", [{"redact": [""]}, {"redact": [1]}, {"redact": None}, {"include_details": "no"}])
def test_options_that_could_leak_by_mistake_are_refused(options):
    with pytest.raises(ConsequaTypeError):
        render_report(every_scenario()[0], **options)


@pytest.mark.parametrize("kind", ["tool", "label", "argument"])
def test_a_pattern_names_nothing_captured_in_a_default_report(kind):
    def run(n):
        is_odd = n % 4 == 0
        before = [("ZQX", {}, "ok")] * (is_odd and kind == "tool")
        arguments = {"id": f"p{n}", "address": "Hill"} | ({"ZQX": is_odd} if kind == "argument" else {})
        return chat(f"run-{n}", *before, ("move", arguments, "ok"), **({"ZQX": str(is_odd)} if kind == "label" else {}))

    rows = [{"id": f"p{n}", "address": "Hill" if n % 4 else "Dale"} for n in range(80)]
    result = audit(map(run, range(80)), MOVES, sources={"people": rows})
    assert "Associated with" in render_report(result, True)
    assert "ZQX" not in render_report(result)
