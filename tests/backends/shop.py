"""The contracts of the shop whose agent these tests audit."""

VERDICT = ["trace_id", "action_id", "uid", "attempts", "response", "state", "severity", "codes", "advice", "records"]


def contracts(refunds, **more):
    source = {"file": str(refunds), "as_of": "after_runs", "id": "id", "created_at": "at", "skew": "2s"}
    tool = {"creates": "refunds", "where": {"order_id": "$args.order_id"}, "expect": {"amount": "$args.amount"}}
    return {
        "version": 1,
        "sources": {"refunds": source | {"actor": "by", "own_actors": ["agent"]}},
        "tools": {"issue_refund": tool | {"within": "30s"}},
        **more,
    }


def verdicts(result, columns=VERDICT):
    """In an order that does not depend on that of the logs."""
    rows = result.actions.sort_values(["trace_id", "action_id"])[columns]
    return [tuple(row) for row in rows.astype(object).where(rows.notna(), None).values]
