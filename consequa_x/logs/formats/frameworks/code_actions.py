"""The tool calls in a program that a code agent wrote. The log has only the program, what it printed and its error.

The program is parsed, never run. A tool is a function that is neither built in, imported nor defined:

    order = "A1"
    answer = refund(order=order)     refund({"order": "A1"}), with the line that was printed as its result
    print(answer)
    for to in people: email(to=to)   a caution: the log does not say how often this ran, or with what
"""

import ast
import builtins
import math
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from consequa_x.logs.messages import Answer
from consequa_x.logs.run import Call
from consequa_x.support.lenient import storable

_GIVEN = {*dir(builtins), *dir(math), "final_answer"}
_STRAIGHT = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign)
_BRANCHING = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LAST_VALUE = "Last output from code snippet:\n"
_FAILED = re.compile(r"Code execution failed at line '(.*?)' due to: ?(.*)", re.DOTALL)
_LONGEST_PROGRAM = 200_000
_ADVICE = "Trace the agent with OpenTelemetry, which records each call."
_UNCOUNTED = f"A code agent called tools in a loop, branch or function, so those calls are missing. {_ADVICE}"
_UNREAD = f"A code agent called tools with computed or unnamed arguments, which are kept as text. {_ADVICE}"


class Interpreter:
    """What the programs of one agent have bound so far, since each step goes on from the last."""

    def __init__(self, caution: Callable[[str], None]) -> None:
        self._caution = caution
        self._defined = set(_GIVEN)
        self._variables: set[str] = set()
        self._constants: dict[str, Any] = {}

    def calls_in(self, code: str, observed: str, complaint: str | None) -> list[Call]:
        """The calls that the program is known to have made, with the results that the log shows."""
        try:
            return self._calls_in(code, observed, complaint)
        except SyntaxError:  # Nor could the agent run it.
            return []
        except (ValueError, RecursionError, MemoryError):
            self._caution(f"A code agent's program is too large or deep to read, so calls may be missing. {_ADVICE}")
            return []

    def _calls_in(self, code: str, observed: str, complaint: str | None) -> list[Call]:
        if len(code) > _LONGEST_PROGRAM:
            raise ValueError
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About escapes in the program, which is not our code.
            program = ast.parse(code)
        self._defined.update(_defined_in(program))
        failed = _FAILED.match(complaint or "")
        printed, ended, value_text = observed.removeprefix("Execution logs:\n").partition(_LAST_VALUE)
        last_value = value_text if ended else None
        calls: list[Call] = []
        made: dict[ast.AST | str, Call] = {}
        """By the expression, and by the variable that holds its result."""
        prints: list[tuple[str, Call | None] | None] = []
        for statement in program.body:
            own = self._step(statement, made)
            calls += own
            if failed and failed[1] == ast.get_source_segment(code, statement):
                if len(own) == 1 and getattr(statement, "value", None) in made:
                    Answer(None, None, failed[2], "error").give_to(own[0])
                break
            prints += _prints_in(statement, made)
            if not isinstance(statement, _STRAIGHT) and any(
                _is_call_to("final_answer", n) for n in ast.walk(statement)
            ):
                later = program.body[program.body.index(statement) + 1 :]  # The program may have ended here.
                if any(self._may_call_tool(node) for each in later for node in ast.walk(each)):
                    self._caution(_UNCOUNTED)
                prints += [None for each in later if _prints_in(each, made)]
                break
            value = getattr(statement, "value", None)
            if isinstance(value, ast.Call) and _is_call_to("final_answer", value):
                _give(_source_of(value.args[0], made) if value.args else None, last_value)
                break
            if statement is program.body[-1] and isinstance(statement, _STRAIGHT[:3]):
                _give(_source_of(value, made), last_value)
        _share_lines(printed, prints)
        return calls

    def _step(self, statement: ast.stmt, made: dict[ast.AST | str, Call]) -> list[Call]:
        """The calls of one statement, in the order in which they ran."""
        is_straight = isinstance(statement, _STRAIGHT)
        sure = [node for node in _in_order(statement) if self._is_tool(node)] if is_straight else []
        if sum(map(self._may_call_tool, ast.walk(statement))) > len(sure):
            self._caution(_UNCOUNTED)
        self._variables.update(_assigned_in(statement))
        for node in sure:
            made[node] = Call(tool=ast.unparse(node.func), arguments=self._arguments(node))
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                source = _source_of(value, made)
                made.pop(name, None)
                made |= {name: source} if source else {}
                self._bind(name, value)
            case _:
                for name in _assigned_in(statement):
                    self._constants.pop(name, None)
                    made.pop(name, None)
        return [made[node] for node in sure]

    def _is_tool(self, node: ast.Call) -> bool:
        return isinstance(node.func, ast.Name) and not (
            node.func.id in self._defined or node.func.id in self._variables
        )

    def _may_call_tool(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Name(id="map") | ast.Attribute(attr="map" | "submit"), args=[ast.Name(id=name), *_]):
                return name not in self._defined
            case ast.Call(func=ast.Name(id=name)):
                return name not in self._defined
        return False

    def _bind(self, name: str, value: ast.expr) -> None:
        try:
            constant = self._value(value)
        except (ValueError, TypeError):
            constant = []
        self._constants[name] = constant
        if isinstance(constant, list | dict | set):  # Any later line may change these in place.
            del self._constants[name]

    def _value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name) and node.id in self._constants:
            return self._constants[node.id]
        return ast.literal_eval(node)

    def _arguments(self, node: ast.Call) -> Any:
        try:
            if node.args or not all(keyword.arg for keyword in node.keywords):
                raise ValueError
            return storable({keyword.arg: self._value(keyword.value) for keyword in node.keywords})
        except (ValueError, TypeError):
            self._caution(_UNREAD)
            return ", ".join(map(ast.unparse, (*node.args, *node.keywords)))


def _in_order(node: ast.AST) -> Iterator[ast.Call]:
    """The calls that run exactly once when this does, inner ones first."""
    if not isinstance(node, _BRANCHING):
        for child in ast.iter_child_nodes(node):
            yield from _in_order(child)
        if isinstance(node, ast.Call):
            yield node


def _assigned_in(tree: ast.AST) -> list[str]:
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _defined_in(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
                yield name
            case ast.alias():
                yield node.asname or node.name


def _is_call_to(name: str, node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def _source_of(node: ast.AST | None, made: dict[ast.AST | str, Call]) -> Call | None:
    """The call whose result this expression is."""
    return made.get(node.id if isinstance(node, ast.Name) else node) if node else None


def _prints_in(statement: ast.stmt, made: dict[ast.AST | str, Call]) -> list[tuple[str, Call | None] | None]:
    """For a plain `print`, the label before its last value and the call that gave it. None for any other printing."""
    match statement:
        case ast.Expr(ast.Call(func=ast.Name(id="print"), args=[*labels, last], keywords=[])):
            if isinstance(last, ast.JoinedStr) and last.values and not labels:
                *labels, last = last.values
                gap, last = "", last.value if isinstance(last, ast.FormattedValue) else last
            else:
                gap = " "
            if all(isinstance(label, ast.Constant) for label in labels):
                return [("".join(f"{ast.literal_eval(label)}{gap}" for label in labels), _source_of(last, made))]
            return [("", None)]
    return [None] if any(_is_call_to("print", node) for node in ast.walk(statement)) else []


def _share_lines(printed: str, prints: list[tuple[str, Call | None] | None]) -> None:
    """One `print` gave all that was printed. Several gave a line each, if there are just as many lines."""
    printed = printed.removesuffix("\n")
    lines = [printed] if len(prints) == 1 else printed.split("\n")
    if len(lines) == len(prints) and all(prints):
        for line, (label, call) in zip(lines, filter(None, prints), strict=True):
            _give(call, line.removeprefix(label) if line.startswith(label) else None)


def _give(call: Call | None, result: str | None) -> None:
    if call and result is not None and not call.answered:
        Answer(None, None, result).give_to(call)
