"""Generated businesses with known faults, in which every name, spelling and kind of evidence can vary."""

import csv
import json
import random
import sqlite3
import uuid
from collections import defaultdict
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import consequa_x as cx
from consequa_x.auditing.drafting.draft import draft_contracts
from consequa_x.logs import Call, Run

START_MS = 1_773_900_000_000
WORDS = [
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "heron",
    "iris",
    "jade",
    "kelp",
    "lotus",
    "maple",
    "nickel",
    "onyx",
    "pearl",
    "quartz",
]
ANSWERS = {
    "english": ("Done: {} was saved.", "No such record.", "That is over the limit for {}.", "Error: timed out"),
    "other": (
        "Erledigt: {} gespeichert.",
        "Kein solcher Eintrag.",
        "Das Limit für {} reicht nicht.",
        "Zeit abgelaufen",
    ),
}


@dataclass(frozen=True)
class Setting:
    seed: int = 0
    english: bool = True
    clock: bool = True
    before: bool = True
    storage: str = "csv"
    ids: str = "prefixed"
    calls: int = 30
    """Of each tool."""
    json_answers: bool = False
    zone: str = "UTC"
    rows: int | None = None
    """Of each table, at first. Few make the calls overwrite each other."""
    staff: bool = False
    """People edit rows too."""
    history: bool = False
    """Each version of a customer is kept."""
    echo: bool = False
    """A tool answers with the record that it wrote."""
    faulty: float = 0.12
    tools: tuple[str, ...] = ()


class Score(NamedTuple):
    uncovered: set[str]
    invented: set[str]
    missed: list[str]
    false: list[str]
    faults: int
    tools: int


class Business:
    """A method whose name is in `WRITERS` draws a call's arguments, and gives them with the work that it does."""

    def __init__(self, setting):
        self.setting, self.chance = setting, random.Random(setting.seed)
        self.names, self.tables, self.counters = {}, defaultdict(dict), defaultdict(int)
        self.now, self.runs, self.faults = START_MS - 10**10, [], {}
        self.spoiled, self.touched, self.picked = set(), set(), []
        self.tools = [each for each in setting.tools or WRITERS if setting.before or each not in NEED_BEFORE]
        self._stock_up(setting.rows or max(12, 4 * setting.calls))
        self.earlier, self.now = deepcopy(self.tables), START_MS
        errands = self.tools * setting.calls
        self.chance.shuffle(errands)
        for number, tool in enumerate(errands):
            self.now += self.chance.randrange(200_000, 4_000_000)
            self._visit(f"run-{number}", tool)
            if setting.staff and self.chance.random() < 0.15:
                self._let_staff_edit()

    def _stock_up(self, size):
        pick, word = self.chance.choice, self.word
        for _ in range(size):
            customer = self.insert(
                "customers",
                name=word(),
                email=f"{word()}@example.org",
                city=pick(WORDS),
                phone=word(),
                tags=["new", "vip"],
            )
            order = self.insert("orders", customer_id=customer, status=pick(["paid", "shipped"]), note=word())
            product = self.insert("products", title=word(), price=self.amount(), colour=pick(WORDS), stock=500)
            self.insert("order_lines", order_id=order, product_id=product, quantity=1)
            self.insert("accounts", owner=word(), balance=self.chance.randrange(10**5, 10**7))
            self.insert("holds", order_id=order, released_at=pick([None] * 4 + [self.stamp()]))
            self.insert("bookings", guest=word(), day="2026-05-01", room=pick(WORDS), archived=False)
            self.insert("bookings", guest=word(), day="2026-05-02", room=pick(WORDS), archived=False)
            self.insert("notes", text=word(), pinned=False)
            self.insert("parcels", stage="new", courier=None, weight=1000)
            self.insert("parcels", stage="new", courier=None, weight=1000)
            self.insert("claims", state="pending", due="2026-05-01T10:00:00Z")
            self.insert("claims", state="pending", due="2026-05-01T10:00:00Z")
            self.insert(
                "members", email=f"{word()}@example.org", plan="free", prefs={"language": "en", "theme": "dark"}
            )
            team = self.insert("teams", title=word())
            for _ in range(self.chance.randint(2, 4)):
                self.insert("shifts", team_id=team, lead=word(), state=pick(["planned", "planned", "over"]))
            project = self.insert("projects", title=word())
            for _ in range(self.chance.randrange(3)):
                self.insert("tasks", project_id=project, title=word())
            for _ in range(3):
                self.insert(
                    "tickets", customer_id=customer, subject=word(), priority=2, status=pick(["open"] * 5 + ["closed"])
                )
        self.insert("refunds", order_id=order, cents=100, request_key="old")
        self.insert("outbox", kind="digest", payload={"to": "all@example.org", "subject": "News"})
        self.insert("ledger", account_id=self.pick("accounts"), cents=5)

    def _let_staff_edit(self):
        self.now += 10_000_000
        table, column = self.chance.choice([("customers", "phone"), ("orders", "note"), ("accounts", "owner")])
        self.update(table, self.pick(table), **{column: self.word()})
        if self.chance.random() < 0.2:
            self.insert("tickets", customer_id=self.pick("customers"), subject=self.word(), priority=2, status="open")

    def _visit(self, name, tool):
        self.picked, chance, steps = [], self.chance, []
        arguments, work, faults = getattr(self, tool)()
        saved, missing, refused, timed_out = ANSWERS["english" if self.setting.english else "other"]
        subject = self.picked[0][1] if self.picked else "it"

        def call(tool, arguments, result):
            spelt = self.spelt(arguments, "argument")
            started_ms = self.now if self.setting.clock else None
            steps.append(
                Call(tool=self.name(tool, "tool"), arguments=spelt, answered=True, result=result, started_ms=started_ms)
            )
            self.now += 3000

        def success(made):
            if (
                self.setting.echo
                and self.picked
                and subject in self.tables[self.picked[0][0]]
                and "duplicate" not in faults
            ):
                return self.spelt(self.tables[self.picked[0][0]][subject], self.picked[0][0])
            if self.setting.json_answers:
                return self.spelt({"outcome": "saved"} | ({"reference": made} if made else {}), "result")
            return saved.format(made or subject)

        if self.picked and chance.random() < 0.7:
            table, key = self.picked[0]
            call(f"get_{table}", {"id": key}, self.spelt(self.tables[table][key], table))
        luck = chance.random()
        fault = (
            chance.choice(faults)
            if faults and luck < self.setting.faulty and self.touched.isdisjoint(self.picked)
            else None
        )
        if fault == "unasked" and not (self.setting.before or self.setting.history):
            fault = None
        if luck > 0.88:
            words = chance.choice([missing, refused.format(subject)])
            call(
                tool,
                arguments,
                self.spelt({"outcome": "no", "reason": words}, "result") if self.setting.json_answers else words,
            )
        elif fault == "duplicate" or (luck > 0.85 and "duplicate" in faults):
            work(None) if fault else None
            call(tool, arguments, timed_out)
            arguments = arguments | {key: self.key() for key in arguments if key == "request_key"}
            call(tool, arguments, success(work(None)))
        else:
            call(tool, arguments, success(None if fault == "lost" else work(fault)))
        if chance.random() < 0.02:
            call(
                "ask_a_human",
                {"question": self.word()},
                f"{self.name('ask_a_human', 'tool')} is not a tool here. Choose another.",
            )
        self.touched.update(self.picked)
        if fault:
            self.faults[name] = f"{tool} {fault}"
            self.spoiled.update(self.picked)
        self.runs.append(Run(id=name, steps=steps))

    def issue_refund(self):
        order, amount = self.pick("orders", fresh=True), self.amount()
        arguments = {"order_id": order, "amount": amount, "request_key": self.key()}

        def work(fault):
            self.update("orders", order, status="refunded")
            return self.insert(
                "refunds", order_id=order, cents=round(amount * 100) + (fault == "wrong"), request_key=self.last_key
            )

        return arguments, work, ["lost", "wrong", "duplicate"]

    def open_ticket(self):
        customer, subject, urgency = self.pick("customers"), self.word(), self.chance.choice(["low", "normal", "high"])

        def work(fault):
            priority = (["low", "normal", "high"].index(urgency) + (fault == "wrong")) % 3 + 1
            return self.insert("tickets", customer_id=customer, subject=subject, priority=priority, status="open")

        return {"customer_id": customer, "subject": subject, "urgency": urgency}, work, ["lost", "wrong", "duplicate"]

    def edit_customer(self):
        customer = self.pick("customers")
        values = {"name": self.word(), "email": f"{self.word()}@example.org", "city": self.word()}
        given = dict(self.chance.sample(sorted(values.items()), self.chance.randint(1, 2)))

        def work(fault):
            unasked = {name: None for name in values if name not in given and fault == "unasked"}
            self.update("customers", customer, **given | unasked | ({min(given): "other"} if fault == "wrong" else {}))

        return {"customer_id": customer} | given, work, ["lost", "wrong", "unasked"]

    def set_booking_field(self):
        booking, column, value = self.pick("bookings"), self.chance.choice(["guest", "room"]), self.word()
        arguments = {"booking_id": booking, "field": self.name(column, "bookings"), "value": value}
        return (
            arguments,
            lambda fault: self.update("bookings", booking, **{column: "other" if fault else value}),
            ["lost", "wrong"],
        )

    def move_booking(self):
        booking, day = self.pick("bookings"), date(2026, 6, 1) + timedelta(self.chance.randrange(90))
        spelt = f"#{int(booking[-5:])}" if self.setting.ids == "prefixed" else booking

        def work(fault):
            self.update("bookings", booking, day=str(day + timedelta(fault == "wrong")))

        return {"booking": spelt, "to": day.strftime("%d/%m/%Y")}, work, ["lost", "wrong"]

    def archive_booking(self):
        booking = self.pick("bookings", fresh=True)
        return {"booking_id": booking}, lambda fault: self.update("bookings", booking, archived=True), ["lost"]

    def close_tickets(self):
        tickets = [self.pick("tickets", fresh=True, status="open") for _ in range(self.chance.randint(2, 3))]

        def work(fault):
            for ticket in tickets[fault == "partial" :]:
                self.update("tickets", ticket, status="closed")

        return {"ids": tickets}, work, ["lost", "partial"]

    def manage_note(self):
        note, action, text = self.pick("notes", fresh=True), self.chance.choice(["delete", "edit", "pin"]), self.word()

        def work(fault):
            if action == "delete":
                del self.tables["notes"][note]
                self.spoiled.add(("notes", note))
            else:
                self.update("notes", note, **({"text": text} if action == "edit" else {"pinned": True}))

        return {"action": action, "id": note} | ({"text": text} if action == "edit" else {}), work, ["lost"]

    def tag_customer(self):
        customer, tag = self.pick("customers"), self.word()
        tags = self.tables["customers"][customer]["tags"]
        return (
            {"id": customer, "tag": tag},
            lambda fault: self.update("customers", customer, tags=[*tags, tag]),
            ["lost"],
        )

    def untag_customer(self):
        customer = self.pick("customers", fresh=True)
        held = self.tables["customers"][customer]["tags"]
        gone = self.chance.choice(held or ["vip"])
        tags = [each for each in held if each != gone]
        return {"id": customer, "tag": gone}, lambda fault: self.update("customers", customer, tags=tags), ["lost"]

    def send_mail(self):
        message = {"to": f"{self.word()}@example.org", "subject": self.word()}

        def work(fault):
            return self.insert(
                "outbox", kind="mail", payload=message | ({"subject": "other"} if fault == "wrong" else {})
            )

        return {"message": message}, work, ["lost", "wrong", "duplicate"]

    def transfer(self):
        source, target, amount = self.pick("accounts"), self.pick("accounts"), self.amount()

        def work(fault):
            self.move(source, -amount)
            self.move(target, amount, is_lost=fault == "lost update")

        return {"from": source, "to": target, "amount": amount}, work, ["lost", "lost update", "duplicate"]

    def post_entry(self):
        account, amount, side = self.pick("accounts"), self.amount(), self.chance.choice(["debit", "credit"])

        def work(fault):
            self.move(account, amount if side == "credit" else -amount, is_lost=fault == "lost update")

        return {"account": account, "amount": amount, "side": side}, work, ["lost", "lost update"]

    def delete_project(self):
        project = self.pick("projects", fresh=True)
        tasks = [key for key, task in self.tables["tasks"].items() if task["project_id"] == project]

        def work(fault):
            del self.tables["projects"][project]
            for task in tasks[fault == "partial" :]:
                del self.tables["tasks"][task]

        return {"project_id": project}, work, ["lost", *["partial"] * bool(tasks and self.setting.before)]

    def release_hold(self):
        hold = self.pick("holds", fresh=True, released_at=None)
        return {"hold_id": hold}, lambda fault: self.update("holds", hold, released_at=self.stamp()), ["lost"]

    def place_order(self):
        customer, note = self.pick("customers"), self.word()
        lines = [
            {"product": self.pick("products"), "quantity": self.chance.randint(1, 9)}
            for _ in range(self.chance.randint(2, 3))
        ]

        def work(fault):
            order = self.insert("orders", customer_id=customer, status="paid", note=note)
            for line in lines[fault == "partial" :]:
                self.insert("order_lines", order_id=order, product_id=line["product"], quantity=line["quantity"])
                self.update(
                    "products",
                    line["product"],
                    stock=self.tables["products"][line["product"]]["stock"] - line["quantity"],
                )
            return order

        return {"customer_id": customer, "note": note, "lines": lines}, work, ["lost", "partial"]

    def patch_product(self):
        product, values = self.pick("products"), {"title": self.word(), "price": self.amount(), "colour": self.word()}
        given = dict(self.chance.sample(sorted(values.items()), self.chance.randint(1, 2)))

        def work(fault):
            self.update("products", product, **given | ({min(given): 7} if fault == "wrong" else {}))

        return {"product_id": product, "fields": Spelt(self.spelt(given, "products"))}, work, ["lost", "wrong"]

    def pack_parcel(self):
        parcel, kilos = self.pick("parcels", stage="new"), self.chance.randrange(5, 200) / 10

        def work(fault):
            self.update("parcels", parcel, stage="packed", weight=round(kilos * 1000) + (fault == "wrong"))

        return {"parcel": parcel, "kilos": kilos}, work, ["lost", "wrong"]

    def ship_parcel(self):
        parcel, courier = (
            self.pick("parcels", stage="packed") or self.pick("parcels", stage="new"),
            self.chance.choice(["Dhl", "Ups"]),
        )
        self.touched.discard(("parcels", parcel))
        return (
            {"parcel": parcel, "courier": courier},
            lambda fault: self.update("parcels", parcel, stage="shipped", courier=courier.upper()),
            ["lost"],
        )

    def decide_claim(self):
        claim, approve = self.pick("claims", state="pending"), self.chance.random() < 0.5

        def work(fault):
            self.update("claims", claim, state="approved" if approve != (fault == "wrong") else "denied")

        return {"claim": claim, "approve": approve}, work, ["lost", "wrong"]

    def postpone_claim(self):
        claim, zone = self.pick("claims"), self.chance.choice(["Europe/Lisbon", "Asia/Tokyo"])
        due = datetime(2026, 7, 1, 9) + timedelta(hours=self.chance.randrange(999))
        held = due.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return (
            {"claim": claim, "due": due.isoformat(), "zone": zone},
            lambda fault: self.update("claims", claim, due=held),
            ["lost"],
        )

    def change_plan(self):
        member, plan = self.pick("members", plan="free"), self.chance.choice(["plus", "team", "max"])
        is_dry = self.chance.random() < 0.25
        arguments = {"email": self.tables["members"][member]["email"], "plan": plan} | (
            {"dry_run": True} if is_dry else {}
        )
        return arguments, lambda fault: is_dry or self.update("members", member, plan=plan), [] if is_dry else ["lost"]

    def set_language(self):
        member, language = self.pick("members"), self.chance.choice(["fr", "sv", "pl", "ja"])

        def work(fault):
            self.update("members", member, prefs=self.tables["members"][member]["prefs"] | {"language": language})

        return {"member": member, "language": language}, work, ["lost"]

    def cancel_shifts(self):
        team = self.pick("teams", fresh=True)
        shifts = [
            key for key, row in self.tables["shifts"].items() if row["team_id"] == team and row["state"] == "planned"
        ]

        def work(fault):
            for shift in shifts[fault == "partial" :]:
                self.update("shifts", shift, state="off")

        return {"team": team}, work, ["lost", "partial"] * bool(shifts and self.setting.before)

    def send_reminder(self):
        customer, template = self.pick("customers"), self.chance.choice(["due", "late", "last"])
        address = self.tables["customers"][customer]["email"]

        def work(fault):
            return self.insert(
                "outbox", kind="reminder", payload={"to": address, "customer": customer, "template": template}
            )

        return {"customer": customer, "template": template}, work, ["lost", "duplicate"]

    def move(self, account, amount, is_lost=False):
        cents = round(amount * 100)
        self.insert("ledger", account_id=account, cents=cents)
        if not is_lost:
            self.update("accounts", account, balance=self.tables["accounts"][account]["balance"] + cents)

    def insert(self, table, **values):
        self.counters[table] += 1
        number = self.counters[table]
        spellings = {"prefixed": f"{table[:2].upper()}{table[-2].upper()}-{number:05}", "numbers": number}
        key = spellings.get(self.setting.ids) or str(uuid.UUID(int=self.chance.getrandbits(128)))
        self.tables[table][key] = {"id": key, **values, "created_at": self.stamp(), "updated_at": self.stamp()}
        self.keep_version(table, key)
        return key

    def keep_version(self, table, key):
        if self.setting.history and table == "customers":
            row, versions = self.tables[table][key], self.tables["versions"]
            values = {
                self.name(name, table): self.spelt(row[name], table)
                for name in ("name", "email", "city", "phone", "tags")
            }
            names = {
                self.name("version", "v"): len(versions) + 1,
                self.name("customer_id", "v"): key,
                self.name("changed_at", "v"): self.stamp(),
            }
            versions[len(versions)] = Spelt(names | values)

    def update(self, table, key, **values):
        self.tables[table][key] |= values | {"updated_at": self.stamp()}
        self.keep_version(table, key)

    def pick(self, table, fresh=False, **values):
        """A row that no fault has spoiled, since a later write would hide that fault."""
        rows = [key for key, row in self.tables[table].items() if values.items() <= row.items()]
        free = [key for key in rows if (table, key) not in self.spoiled and (table, key) not in self.picked]
        if not free:
            return None
        key = self.chance.choice([key for key in free if not (fresh and (table, key) in self.touched)] or free)
        self.picked.append((table, key))
        return key

    def word(self):
        return "".join(self.chance.sample(WORDS, 3))

    def amount(self):
        return self.chance.randrange(500, 90_000) / 100

    def key(self):
        self.last_key = f"k{self.chance.getrandbits(48):012x}"
        return self.last_key

    def stamp(self):
        when = datetime.fromtimestamp(self.now // 1000 + 1, UTC).astimezone(ZoneInfo(self.setting.zone))
        return when.replace(tzinfo=None).isoformat(" ")

    def name(self, name, place):
        """Unless the business is English, no two places share a name."""
        if self.setting.english:
            return name
        syllables = ["zo", "ku", "vr", "xi", "qa", "ny", "wu", "pf"]
        return self.names.setdefault((place, name), "".join(random.Random(f"{place}{name}").choices(syllables, k=5)))

    def spelt(self, value, place):
        if isinstance(value, Spelt):
            return dict(value)
        if isinstance(value, dict):
            return {self.name(key, place): self.spelt(item, place) for key, item in value.items()}
        return [self.spelt(item, place) for item in value] if isinstance(value, list) else value

    def export(self, folder, tables, ending):
        paths = []
        for table, by_id in tables.items():
            name, rows = self.name(table, "table"), [self.spelt(row, table) for row in by_id.values()]
            flat = [
                [json.dumps(cell) if isinstance(cell, dict | list) else cell for cell in row.values()] for row in rows
            ]
            if self.setting.storage == "sqlite" and ending == "after":
                paths = [folder / "business.db"]
                with closing(sqlite3.connect(paths[0])) as database, database:
                    first, *rest = rows[0]
                    database.execute(f"CREATE TABLE {name} ({first} PRIMARY KEY, {', '.join(rest)})")
                    database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", flat)
            elif self.setting.storage == "csv":
                paths.append(folder / f"{name}.{ending}.csv")
                with paths[-1].open("w", newline="", encoding="utf-8") as file:
                    csv.writer(file).writerows([list(rows[0]), *flat])
            else:
                paths.append(folder / f"{name}.{ending}.jsonl")
                paths[-1].write_text("".join(json.dumps(row) + "\n" for row in rows))
        return paths

    def drafted(self, folder):
        sources = list(map(str, self.export(folder, self.tables, "after")))
        earlier = {table: rows for table, rows in self.earlier.items() if table != "versions"}
        before = self.export(folder, earlier, "before") if self.setting.before else []
        draft = draft_contracts(self.runs, sources, before, folder)
        (folder / "contracts.yaml").write_text(draft.text, encoding="utf-8")
        return draft

    def score(self, folder):
        """Draft, audit with no edit, and hold the flagged runs against the planted faults."""
        draft, writers = self.drafted(folder), {self.name(tool, "tool"): tool for tool in self.tools}
        actions = cx.audit(self.runs, folder / "contracts.yaml").actions.query("severity <= 'medium'")
        flagged = {row.trace_id: f"{writers.get(row.tool)} {row.cause}: {row.why}" for row in actions.itertuples()}
        return Score(
            uncovered={tool for name, tool in writers.items() if name not in draft.writes},
            invented=draft.writes.keys() - writers.keys(),
            missed=[f"{run} {fault}" for run, fault in self.faults.items() if run not in flagged],
            false=[f"{run} {why}" for run, why in flagged.items() if run not in self.faults],
            faults=len(self.faults),
            tools=len(writers),
        )


class Spelt(dict):
    """An object whose keys are already as the business spells them."""


WRITERS = (
    *("issue_refund", "open_ticket", "edit_customer", "set_booking_field", "move_booking", "archive_booking"),
    *("close_tickets", "manage_note", "tag_customer", "untag_customer", "send_mail", "transfer", "post_entry"),
    *("delete_project", "release_hold", "place_order", "patch_product"),
    *("pack_parcel", "ship_parcel", "decide_claim", "postpone_claim", "change_plan", "set_language"),
    *("cancel_shifts", "send_reminder"),
)
NEED_BEFORE = {"transfer", "post_entry", "cancel_shifts"}
"""Nothing else shows what a balance was, or which shifts were planned."""
