"""A receipt names each part of a contract by its id. Those that an audit makes up mean nothing to a reader."""

import re


def without_part_ids(reason: str, contract_id: str) -> str:
    """`Offboard:2/2-access: role: expected none` becomes `in access, role: expected none`.

    The source is left out where the clause names it anyway. Ids that a person gave to parts stay.
    """
    if f"{contract_id}/" not in reason:
        return reason

    def source_if_unnamed(part: re.Match[str]) -> str:
        source, clause = part["source"], reason[part.end() :].partition("; ")[0]
        is_named = not source or re.search(rf"(^|\b(in|of|from) ){re.escape(source)}(?![\w:])", clause)
        return "" if is_named else f"in {source}, "

    return re.sub(rf"{re.escape(contract_id)}(/\d+)+(-(?P<source>.+?))?: ", source_if_unnamed, reason)
