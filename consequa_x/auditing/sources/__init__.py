"""Reading systems of record: databases, exported files, and rows given from Python."""

from consequa_x.auditing.sources.table import InMemorySource, Selection, Traits

__all__ = ["InMemorySource", "Selection", "Traits"]
