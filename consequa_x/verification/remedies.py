"""The causes of an unknown state, and what would settle each. No remedy holds captured text."""

REMEDIES = {
    "unavailable": "Read the source again when it is back.",
    "incomplete": "Read all pages of the source.",
    "stale": "Read the source again once it has caught up past the horizon.",
    "other_scope": "Read the source again, filtered only on the fields that identify the record.",
    "conflict": "Read the source again, with a later watermark.",
    "malformed": "Mend that record in the source or its export, and read again.",
    "undated": "Give the source a `before` export, or `created_at` with logs that have times.",
    "no_clock": "Give the source a `before` export, or audit logs that have times.",
    "shared_despite_link": "Find out why the record carries neither call's link.",
    "shared": "Link records to calls by an idempotency key or a returned id.",
    "superseded": "Only a read taken before the later write would settle it.",
    "never_seen": "Give the source a `before` export or a `removed_at` column: a mistyped id is absent too.",
    "never_there": "Check the id, and whether the record was made after the earlier export was taken.",
    "absent_anyway": "Find out who removed the record.",
    "lost": "Check that the export is whole, or find out who removed the missing records.",
    "reappeared": "Find out whether the new record was made before the call or after it.",
    "made_since": "Find out who made the new record, and whether it should stand.",
    "several": "Say with `count` how many records a call should change: a number, `any` or `all`.",
    "none_in_scope": "Check the values of `where`, and whether any record had them before the call.",
    "bystanders": "Find out which of these records the call was about, and name it in `where`.",
    "touched": "Look up who changed the record, and what it held before.",
    "unordered": "Find out which of the two writes landed last, from the record's history or the service's log.",
    "unplaced": "Find out which record that later call was about, and log its arguments in full.",
    "spelling": "If the two spellings are one, name the column in `ignore_case`, or convert it in a `query`.",
    "source_in_doubt": "Check that the source is whole, current and the right one, and that the tool still writes.",
    "missing_argument": "Log the call's arguments in full, unredacted.",
    "no_column": "Export that column too, or find out what the tool does with a name that is none.",
    "no_baseline": "Give the source a `before` export with this record, or a `history` and logs that have times.",
    "others_write": "Compare with the record's ledger, or set `only_writer` if nobody else writes there.",
    "not_singled_out": "Compare with the record's ledger. With a `history` and times, each call has its own step.",
}


SETTLED_BY_TIME = frozenset({"unavailable", "incomplete", "stale", "other_scope", "conflict"})
"""The causes that another read can settle. The others need a person."""


def remedy_for(cause: object) -> str | None:
    """The remedy for the `cause` in a receipt's evidence, which a custom verifier may have written."""
    return REMEDIES.get(cause) if isinstance(cause, str) else None
