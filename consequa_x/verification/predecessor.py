"""Reading the evidence that consequa-x 2.1.2 wrote. It is kept as it came, so a trace still round-trips.

That package has no `layout` in its details. It has `watermark_ms`, the names of the `fields`, and copies of the
read's `scope` and `records`.
"""

from consequa_x.records import Evidence
from consequa_x.verification.layout import CREATIONS, REFUND_LAYOUT, REFUND_PROCESSED, SCOPE_NOTES, Layout
from consequa_x.verification.notes import innermost, kept_as

_REFUND_FIELDS = {"scope_fields": ["payment_id", "currency"]}


def implied_layout(evidence: Evidence, predicate: str) -> Layout | None:
    """How its verifier read the records. None if the evidence is not from one of its verifiers."""
    details = innermost(evidence._details)
    if "watermark_ms" not in details or predicate not in CREATIONS:
        return None
    if predicate == REFUND_PROCESSED:
        return REFUND_LAYOUT
    if not isinstance(fields := details.get("fields"), dict):
        return None
    return kept_as({name if name == "scope_fields" else f"{name}_field": fields[name] for name in fields}, Layout)


def copies_records(evidence: Evidence) -> bool:
    """Does it copy the records that were in sight, where ours names them?"""
    return "records" in innermost(evidence._details)


def copies_any_record(evidence: Evidence) -> bool:
    """Does it show that a record was in sight?"""
    return bool(innermost(evidence._details).get("records"))


def copies_a_narrow_scope(evidence: Evidence) -> bool:
    """Does it show a filter on more than the fields that identify the record?"""
    details = innermost(evidence._details)
    scope, fields = details.get("scope"), details.get("fields", _REFUND_FIELDS)
    if "watermark_ms" not in details or not isinstance(scope, dict) or not isinstance(fields, dict):
        return False
    identifying = fields.get("scope_fields")
    return isinstance(identifying, list) and any(name not in identifying for name in scope.keys() - SCOPE_NOTES)
