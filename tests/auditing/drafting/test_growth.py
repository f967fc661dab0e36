import random
import sqlite3
from contextlib import closing

import pytest

from consequa_x.auditing.drafting import creations
from consequa_x.auditing.drafting.draft import draft_contracts
from consequa_x.logs import Call, Run

NAMES = [first + second for first in ("bol", "dak", "fim", "gur") for second in ("ant", "ork", "ump", "ilt", "ax")]


def many_tables(path, names, id_of):
    """A tool for each table, and the runs that filled them."""
    chance, runs = random.Random(0), []
    with closing(sqlite3.connect(path)) as database, database:
        for name in names:
            database.execute(f"CREATE TABLE {name} (id PRIMARY KEY, order_id, amount)")
            for number in range(1, 6):
                arguments = {"order_id": f"o{chance.getrandbits(32)}", "amount": chance.randrange(100, 10**6)}
                database.execute(f"INSERT INTO {name} VALUES (?, ?, ?)", [id_of(name, number), *arguments.values()])
                call = Call(
                    tool=f"create_{name}", arguments=arguments, answered=True, result={"id": id_of(name, number)}
                )
                runs.append(Run(id=f"{name}-{number}", steps=[call]))
    return runs


@pytest.mark.parametrize(
    ("names", "id_of"),
    [(NAMES, "{}-{}".format), (NAMES, lambda name, number: number), ([f"{n}_item" for n in NAMES], "{}-{}".format)],
    ids=["nothing shared", "ids count up", "names share a word"],
)
def test_a_tool_is_not_tried_on_every_table(tmp_path, monkeypatch, names, id_of):
    runs, tried, fit = many_tables(tmp_path / "many.db", names, id_of), set(), creations.Fit
    monkeypatch.setattr(creations, "Fit", lambda *words, **named: tried.add(words[1:3]) or fit(*words, **named))
    draft = draft_contracts(runs, [str(tmp_path / "many.db")])
    assert draft.writes == {f"create_{name}": f"creates {name}" for name in names}
    assert len(tried) < 3 * len(names)
