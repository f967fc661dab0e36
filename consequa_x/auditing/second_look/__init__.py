"""A second, wider look at the few actions whose verdict rests on a record not being there.

The first look asks a source only for the rows that calls name, and judges each batch alone. Absence needs more:

    edits        a later call moved the record out of the action's scope
    lookalikes   the record is there under another spelling, or carries the call's key
    doubts       so many successful calls find nothing that the source itself is in doubt
    retries      the export is too old to show the write, or an equal call may still land

Judging passes on `leads`. Each of these adds facts to a suspect, and the same rules then judge it again.
"""
