"""The part of a contracts file that an audit keeps: what tools do and what columns mean, but not where rows are."""

from consequa_x.auditing.contracts import Contracts
from consequa_x.records import Payload

_ABOUT_TOOLS = ("version", "defaults", "tools")
_ABOUT_COLUMNS = (
    *("id", "created_at", "updated_at", "removed_at", "actor", "own_actors"),
    *("ignore_case", "skew", "only_writer", "per_run"),
)
"""Listed, and not the others left out, so that no new key that holds an address or a password is ever kept."""


def portable(contracts: Contracts) -> Payload | None:
    document = next((source.document.value for source in contracts.sources.values()), None)
    if document is None:
        return None
    sources = {
        name: {key: entry[key] for key in _ABOUT_COLUMNS if key in entry} for name, entry in document["sources"].items()
    }
    return {key: document[key] for key in _ABOUT_TOOLS if key in document} | {"sources": sources}
