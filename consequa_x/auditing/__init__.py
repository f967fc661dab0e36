"""Auditing logs against systems of record. Nothing here draws.

A call takes five forms on its way to a verdict:

    Call             what the log has                        logs
    ExpectedWrite    what its contract makes of it           plan, expecting, grouping, claims
    Facts            that, with all else that is known       case, later_writes, second_look
    Verdict          what the rules conclude                 verification, plain
    a row            of the actions frame                    frames

`stages` moves batches of these between workers. A `Trace` is a view of them, which `evidence` makes on request.
"""
