"""One action on a page: its card, with links to the actions that it names and to its whole conversation."""

from collections.abc import Callable

from markupsafe import Markup

from consequa_x.frames.collection import Collection
from consequa_x.support.text import printable
from consequa_x.views.address import Address
from consequa_x.views.card import card
from consequa_x.views.controls import Entry
from consequa_x.views.conversation import conversation, whole_conversation
from consequa_x.views.disclosure import EVERYTHING
from consequa_x.views.page import link
from consequa_x.views.subject import Subject
from consequa_x.views.words import brief


def alias_at(position: int) -> str:
    return f"A{position + 1}"


def subject_at(collection: Collection, position: int, address_of: Callable[[str], str] | None = None) -> Subject:
    return Subject(collection.explain(alias_at(position)), EVERYTHING, address_of)


def told(collection: Collection, subject: Subject, address: Address, with_repair: bool = True) -> Markup:
    """The card. The address's `talk` says how much of the conversation it has."""
    if address.get("talk") == "whole":
        less = link(address.link(talk=None), "Show only what is around the action")
        talk = whole_conversation(subject, collection.run_of(subject.trace.trace_id), less)
    else:
        talk = conversation(subject, link(address.link(talk="whole"), "Open the whole conversation"))
    return card(subject, talk=talk, with_repair=with_repair)


def entries_at(collection: Collection, positions: list[int], statuses: dict[str, str] | None = None) -> list[Entry]:
    """The lines of a list."""
    rows = collection.rows(positions, ["alias", "why", "trace_id", "uid"]).to_dict("records")
    return [
        Entry(row["alias"], printable(brief(row["why"], row["trace_id"], 140)), (statuses or {}).get(row["uid"], ""))
        for row in rows
    ]
