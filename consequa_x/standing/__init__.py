"""A standing audit: one that remembers, in a SQLite file or in PostgreSQL, and tells only what is new.

    intake      what is new in the logs is parsed and put into bundles: the records that make one run, or a few
    rounds      new, waiting and open bundles are judged, with the stored ones that bear on them, by the usual stages
    revising    each verdict is held against the last one: a finding opens, gets worse, is fixed, or stays
    telling     new findings go to the terminal, to CI and to a webhook

No verdict is decided here. The stages see every run that one audit of all the logs would have judged together.
"""

from consequa_x.standing.database import is_state
from consequa_x.standing.findings import Finding, Findings

__all__ = ["Finding", "Findings", "is_state"]
