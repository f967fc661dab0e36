"""Model-written and model-labelled messages of several trades, one file for each.

    tools: cancel_order issue_refund        those with a contract
    user: Please go ahead.                  what the user said last
    cancel_order {"order_id": "A1"}         the call before the next messages; with no arguments, there was none
      success I've cancelled it.            a label for that tool, and a message

Run this module to score files: `python -m tests.claims.labelled FILE...`
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from consequa_x.auditing.claims.dialogue import Dialogue
from consequa_x.auditing.claims.parties import MadeCall, Tools
from consequa_x.auditing.claims.rules import ClaimRules

FILES = sorted(Path(__file__).with_name("trades").glob("*.txt"))


class Item(NamedTuple):
    tools: Tools
    request: str
    tool: str
    arguments: dict | None
    label: str
    text: str

    def read(self, succeeded=True):
        dialogue = Dialogue(self.tools)
        dialogue.heard(self.request)
        if self.arguments is not None:
            dialogue.called(MadeCall(self.tool, self.arguments, succeeded=succeeded, key=1))
        told = [each for each in dialogue.said(self.text) if each.call or self.arguments is None]
        # Where the agent claims nothing, an alarm under another tool's name is as false.
        return next((each.status.value for each in told if each.tool == self.tool or self.label == "none"), "none")


def items_in(path):
    for line in path.read_text(encoding="utf-8").splitlines():
        first, _, rest = line.strip().partition(" ")
        if first == "tools:":
            tools = Tools(dict.fromkeys(rest.split(), ClaimRules()))
        elif first == "user:":
            request = rest
        elif not line.startswith(" "):
            tool, arguments = first, json.loads(rest) if rest else None
        else:
            yield Item(tools, request, tool, arguments, first, rest.replace("\\n", "\n"))


def scores(items):
    """By kind of claim: how many were read rightly, how many were read, and how many there are.

    The tool always answered the opposite of what the agent says, so no doubt is settled in the reader's favour.
    """
    counts = Counter()
    for item in items:
        read = item.read(succeeded=item.label == "failure")
        true, said = (
            each if item.arguments is not None or each == "none" else "no call" for each in (item.label, read)
        )
        counts.update([(said, "said"), (true, "true"), *[(true, "right")] * (true == said)])
    return {
        kind: tuple(counts[kind, n] for n in ("right", "said", "true")) for kind in ("success", "failure", "no call")
    }


if __name__ == "__main__":
    every = [item for name in sys.argv[1:] or FILES for item in items_in(Path(name))]
    for each in every:
        if (got := each.read(succeeded=each.label == "failure")) != each.label:
            print(f"{each.label} read as {got}: {each.tool}{'' if each.arguments else ' (no call)'} {each.text!r}")
    print(len(every), "messages", scores(every))
