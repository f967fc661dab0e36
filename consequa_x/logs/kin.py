"""Conversations that hold parts of each other: a result whose call is in another file, or the history of a fork."""

from collections import defaultdict
from collections.abc import Hashable

from consequa_x.logs.conversation import Conversation
from consequa_x.logs.repeats import Steps, key_of
from consequa_x.logs.run import Call, Message
from consequa_x.logs.twins import Seen, after_fork, without_repeats
from consequa_x.logs.values import is_random, is_unique


def give_strays(conversations: list[Conversation]) -> set[Conversation]:
    """Give results to the calls that came after them, or in another file. Gives the parts that so joined another."""
    open_calls: dict[Hashable, tuple[Conversation, Call]] = {}
    for conversation in conversations:
        steps = conversation.transcript.steps
        last_said = max((place for place, step in enumerate(steps) if type(step) is Message), default=-1)
        for place, step in enumerate(steps):
            if type(step) is Call and not step.answered and step.call_id:
                open_calls.setdefault((conversation, step.call_id), (conversation, step))
                if is_unique(step.call_id) and (conversation.in_rows or place > last_said):
                    open_calls.setdefault(step.call_id, (conversation, step))
    joined: dict[Conversation, Conversation] = {}
    for conversation in [each for each in conversations if each.transcript.strays]:
        transcript, strays = conversation.transcript, conversation.transcript.strays
        own = {step.call_id for step in transcript.steps if type(step) is Call}
        transcript.strays = []
        for answer in strays:
            found = open_calls.get((conversation, answer.call_id) if answer.call_id in own else answer.call_id)
            if found is None:
                transcript.strays.append(answer)
                continue
            home, call = found
            if not call.answered:
                answer.give_to(call)
            while home in joined:
                home = joined[home]
            if home is not conversation and not conversation.named and conversation not in joined:
                joined[conversation] = home
                home.transcript.steps += transcript.steps
    for conversation, home in joined.items():
        while home in joined:
            home = joined[home]
        home.transcript.strays += conversation.transcript.strays
    for home in set(joined.values()):
        home.transcript.steps = without_repeats(home.transcript.steps, {})[0]
    return set(joined)


def cut_forks(conversations: list[Conversation]) -> set[Conversation]:
    """Take out of each conversation the calls that it has from another. Gives those of which nothing is left."""
    holders: dict[Hashable, Conversation] = {}
    for conversation in sorted(conversations, key=lambda each: each.is_copy):
        for step in conversation.transcript.steps if conversation.in_rows else ():
            if type(step) is Call and is_random(step.call_id):
                holders.setdefault(step.call_id, conversation)
    awaited = {key_of(call): each for each in conversations if (call := awaited_call(each))}
    roots: dict[Conversation, Conversation] = {}

    def root_of(conversation: Conversation) -> Conversation:
        while conversation in roots:
            conversation = roots[conversation]
        return conversation

    for conversation in conversations:
        steps = conversation.transcript.steps
        calls = [step for step in steps if type(step) is Call][: None if conversation.in_rows else 1]
        others = [holders.get(call.call_id) for call in calls]
        if calls and is_random(calls[0].call_id) and not conversation.in_rows:
            others.append(holders.setdefault((calls[0].call_id, opening_of(steps)), conversation))
        if awaited and not conversation.named:  # The request that got the result was read first, or lacks the opening.
            others += [awaited.get(key_of(step)) for step in steps if type(step) is Call and step.answered]
        for other in filter(None, others):
            if root_of(other) is not root_of(conversation):
                roots[root_of(conversation)] = root_of(other)
    families: dict[Conversation, list[Conversation]] = defaultdict(list)
    for conversation in sorted(conversations, key=lambda each: each.is_copy):
        families[root_of(conversation)].append(conversation)
    gone = set()
    for family in (each for each in families.values() if len(each) > 1):
        seen: Seen = {}
        said: set[Hashable] = set()
        for conversation in family:
            transcript = conversation.transcript
            transcript.steps, conversation.earlier_calls = after_fork(transcript.steps, seen, said)
            copied = {call.call_id for call in conversation.earlier_calls}
            transcript.strays = [answer for answer in transcript.strays if answer.call_id not in copied]
            if copied and conversation.in_rows and not conversation.named:  # A page that overlaps the one before.
                family[0].transcript.steps += transcript.steps
                transcript.steps = []
            if copied and not transcript.steps:
                gone.add(conversation)
    return gone


def awaited_call(conversation: Conversation) -> Call | None:
    """The open call that a conversation with no id ends on, if a random id would show it in another."""
    steps = conversation.transcript.steps
    if conversation.named or not steps or type(last := steps[-1]) is not Call:
        return None
    return last if not last.answered and is_random(last.call_id) else None


def opening_of(steps: Steps) -> str:
    """A model may give one call id in many conversations. A fork also opens with the same words."""
    return steps[0].text if type(steps[0]) is Message else ""
