"""The calls in a code agent's program."""

import pytest

from consequa_x.logs.formats.frameworks.code_actions import Interpreter
from tests.logs.frameworks.reading import brief


def read(code, printed="", last="None", complaint=None):
    cautions = []
    observed = f"Execution logs:\n{printed}" + ("" if complaint else f"Last output from code snippet:\n{last}")
    return [*map(brief, Interpreter(cautions.append).calls_in(code, observed, complaint))], " ".join(cautions)


@pytest.mark.parametrize(
    ("code", "printed", "last", "results"),
    [
        ("a = pay(n=1)\nb = pay(n=2)\nprint(b)\nprint(f'First: {a}')", "two\nFirst: one\n", "None", ["one", "two"]),
        ("print(pay(n=1))", "two\nlines\n", "None", ["two\nlines"]),
        ("print(pay(n=1))\nprint(pay(n=2))", "a\nb\nc\n", "None", [None, None]),
        ("a = pay(n=1)\na = len(a)\nprint(a)", "3\n", "None", [None]),
        ("a = pay(n=1)\nfinal_answer(a)\npay(n=2)", "", "one", ["one"]),
        ("pay(n=1)\nfinal_answer('Paid.')", "", "Paid.", [None]),
        ("from json import dumps\ndef twice(x): return 2 * x\ndumps(twice(len('a')))", "", "2", []),
        ("pay(n=", "", "", []),
    ],
)
def test_a_call_has_a_result_only_where_the_log_shows_it(code, printed, last, results):
    assert read(code, printed, last) == ([("pay", {"n": n}, result) for n, result in enumerate(results, 1)], "")


def test_calls_after_the_line_that_failed_never_ran():
    complaint = "Code execution failed at line 'pay(n=2)' due to: ValueError: no"
    calls, _ = read("pay(n=1)\npay(n=2)\npay(n=3)", complaint=complaint)
    assert calls == [("pay", {"n": 1}, None), ("pay", {"n": 2}, "error")]


@pytest.mark.parametrize(
    "code",
    [
        "[pay(n=n) for n in (1, 2)]",
        "if due:\n    pay(n=1)",
        "due and pay(n=1)",
        "def go():\n    pay(n=1)\ngo()",
        "go = pay\ngo(n=1)",
        "list(map(pay, [1, 2]))",
        "if done:\n    final_answer('No.')\npay(n=1)",
    ],
)
def test_calls_that_cannot_be_counted_are_a_caution(code):
    calls, caution = read(code)
    assert (calls, "those calls are missing" in caution) == ([], True)


@pytest.mark.parametrize("code", ["pay(n)", "n = 1\nn += 1\npay(n=n)", "n = [1]\nn.append(2)\npay(n=n)"])
def test_arguments_that_are_not_sure_are_kept_as_text(code):
    [(_, arguments, _)], caution = read(code)
    assert (arguments, "kept as text" in caution) == (code.rpartition("pay(")[2][:-1], True)
