"""A state that an earlier release wrote goes on working.

`format-1.sql` is the dump of a state after `first_night`. If a change breaks this test, users' states break too: put
new fields last, keep the hashes of logs and actions as they are, or raise `FORMAT` and convert.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import consequa_x as cx


def first_night(shop):
    shop.contracts.write_text(shop.contracts.read_text().replace("    own_actors: [svc_billing]\n", ""))
    spans = [shop.refund("first", "A1"), shop.refund("talk", "A2"), shop.close("lost", "T1", works=False)]
    shop.log("a.jsonl", *spans, *(shop.refund(name, name) for name in ("B1", "B2", "B3")))


def test_a_state_in_format_1_is_read_and_audited_on(shop):
    first_night(shop)
    with closing(sqlite3.connect(shop.state)) as link:
        link.executescript(Path(__file__).with_name("format-1.sql").read_text())
    assert list(cx.load(shop.state).actions["severity"]) == ["none", "none", "high", "none", "none", "none"]
    shop.now_ms += 7_200_000
    shop.log("a.jsonl", shop.refund("again", "A1"), shop.close("talk", "T2"))
    assert shop.audit().out.startswith("Checked 3 actions in 2 new or longer runs")
    found = [
        (each["trace_id"], each["cause"], each["status"], each["note"]) for each in shop.findings("--status", "all")
    ]
    assert found == [
        ("lost", "RESPONSE_EFFECT_DIVERGENCE", "accepted", "Known."),
        ("again", "REPEATED_EFFECT", "open", None),
    ]
