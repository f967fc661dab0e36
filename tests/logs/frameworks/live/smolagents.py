from smolagents import ChatMessage, CodeAgent, Model, ToolCallingAgent, tool

from tests.logs.frameworks import live
from tests.logs.frameworks.live import FIRST, SECOND, Kept, ask

TOOLS = [tool(live.refund), tool(live.email)]


class Scripted(Model):
    def __init__(self, turns, *, writes_code=False):
        super().__init__()
        self.turns, self.writes_code = turns, writes_code

    def generate(self, messages, **options):
        turn = next(self.turns)
        if self.writes_code:
            return ChatMessage("assistant", f"Thought: I go on.\n<code>\n{turn}\n</code>")
        asks = [ask(0, "final_answer", answer=turn)] if isinstance(turn, str) else turn
        calls = [{"id": a.id, "type": "function", "function": {"name": a.tool, "arguments": a.arguments}} for a in asks]
        return ChatMessage("assistant", tool_calls=calls)


def clerk(turns):
    return ToolCallingAgent(TOOLS, Scripted(turns), verbosity_level=-1)


def coder(*programs):
    return CodeAgent(TOOLS, Scripted(iter(programs), writes_code=True), verbosity_level=-1)


def memory(agent, *tasks):
    for task in tasks:
        agent.run(task, reset=False)
    return Kept(agent.memory, agent.memory.get_succinct_steps())


def play():
    result = clerk(iter([[ask(6, "refund", order="A1")], "Done."])).run(FIRST, return_full_result=True)
    one_fails = [ask(6, "refund", order="A1"), ask(7, "email", to="full@example.com")]
    programs = (
        'first = refund(order="A1")\nprint(first)\norder = "A2"\nrefund(order=order)',
        'email(to="full@example.com")\nrefund(order="never")',
        'print("Sent:", email(to="pat@example.com"))',
        f"final_answer({live.DONE!r})",
        'answer = refund(order="A3")',
        f"final_answer({live.UNSURE!r})",
    )
    return {
        "memory": memory(clerk(live.script()), FIRST, SECOND),
        "result": Kept(result, result.dict()),
        "one_of_two_fails": memory(clerk(iter([one_fails, "Done."])), FIRST),
        "code": memory(coder(*programs), FIRST, SECOND),
        "code_with_loop": memory(coder('for a in ["A1", "A2"]:\n    refund(order=a)', 'final_answer("Done.")'), FIRST),
    }
