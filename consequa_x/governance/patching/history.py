"""The hash-chained history of a patch store. It, and not a proposal's file, says what state a patch is in."""

from pathlib import Path
from typing import Any

from consequa_x.errors import ConsequaError, ValidationError
from consequa_x.governance.artifacts import digest, now, overwrite
from consequa_x.records import Payload
from consequa_x.support.documents import load_document

DRAFT, SUBMITTED, APPROVED, APPLIED = "DRAFT", "SUBMITTED", "APPROVED", "APPLIED"
REJECTED, ROLLED_BACK = "REJECTED", "ROLLED_BACK"


class PatchRefusedError(ConsequaError):
    """A patch may not take the step that was asked for."""


class PatchHistory:
    """The content of `index.json`. Hold the store's lock from reading it until the last `append`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        index = load_document(path).value if path.exists() else {"history": []}
        self.records: list[Payload] = index.get("history") if isinstance(index, dict) else None  # type: ignore[assignment]
        if not isinstance(self.records, list):
            raise ValidationError(f"{path}: this is not the index of a patch store. Name another store.")
        previous = None
        for number, record in enumerate(self.records, 1):
            if not isinstance(record, dict) or record != _sealed(record, previous):
                raise PatchRefusedError(f"{path}: the history was edited, at record {number}. Restore the file.")
            previous = record["hash"]

    @property
    def statuses(self) -> dict[str, str]:
        return {record["proposal_id"]: record["status"] for record in self.records}

    def of(self, proposal_id: str) -> dict[str, Payload]:
        """A patch's records, by the status that each gave it."""
        return {record["status"]: record for record in self.records if record["proposal_id"] == proposal_id}

    def append(self, proposal_id: str, status: str, **facts: Any) -> Payload:
        previous = self.records[-1]["hash"] if self.records else None
        self.records.append(_sealed({"proposal_id": proposal_id, "status": status, "time": now(), **facts}, previous))
        overwrite(self.path, {"proposals": self.statuses, "history": self.records}, shared=True)
        return self.records[-1]


def _sealed(record: Payload, previous: str | None) -> Payload:
    content = {key: value for key, value in record.items() if key != "hash"} | {"previous": previous}
    return content | {"hash": digest(content)}
