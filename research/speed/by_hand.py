"""What a user would write in place of an audit: one DuckDB query that joins the calls of a shop to its rows.

python by_hand.py refunds|tickets [FILE.parquet]

Run it in the shop's folder. DuckDB downloads its SQLite reader on first use, so the table comes through `sqlite3`
here, or else from a Parquet file that was made beforehand.
"""

import json
import sqlite3
import sys

import duckdb
import pyarrow as pa

REFUNDS_QUERY = """
WITH spans AS (
    SELECT unnest(resourceSpans[1].scopeSpans[1].spans) AS span FROM read_json('log.jsonl')
), calls AS (
    SELECT span.spanId AS call,
           [a.value.stringValue FOR a IN span.attributes IF a.key = 'gen_ai.tool.call.arguments'][1]::JSON AS args
    FROM spans WHERE span.name = 'execute_tool issue_refund'
)
SELECT call, CASE count(r.id) WHEN 1 THEN 'satisfied' ELSE 'violated' END AS state
FROM calls LEFT JOIN shop r ON r.idempotency_key = (args->>'idempotency_key') AND r.amount = (args->>'amount')::DOUBLE
GROUP BY call
"""
TICKETS_QUERY = """
WITH calls AS (
    SELECT unnest(flatten([m.tool_calls FOR m IN messages IF m.tool_calls IS NOT NULL])) AS c
    FROM read_json('log.jsonl')
), closes AS (
    SELECT c.id AS call, c.function.arguments::JSON AS args FROM calls WHERE c.function.name = 'close_ticket'
)
SELECT call, CASE WHEN t.status = 'closed' AND t.resolution = (args->>'resolution') THEN 'satisfied' ELSE 'violated' END
    AS state
FROM closes LEFT JOIN shop t ON t.id = (args->>'ticket_id')
"""

QUERIES = {"refunds": REFUNDS_QUERY, "tickets": TICKETS_QUERY}
COLUMNS = {"refunds": ["id", "idempotency_key", "amount"], "tickets": ["id", "status", "resolution"]}


def fetched(table: str, path: str = "shop.db") -> pa.Table:
    cursor, names = sqlite3.connect(path).execute(f"SELECT {', '.join(COLUMNS[table])} FROM {table}"), COLUMNS[table]
    batches = iter(lambda: cursor.fetchmany(10_000), [])
    tables = [pa.table(list(map(pa.array, zip(*rows, strict=True))), names) for rows in batches]
    return pa.concat_tables(tables, promote_options="permissive")


def main(table: str, parquet: str | None = None) -> None:
    duckdb.register("shop", duckdb.read_parquet(parquet) if parquet else fetched(table))
    duckdb.sql(QUERIES[table]).write_csv("by_hand.csv")
    print(json.dumps(dict(duckdb.sql("SELECT state, count(*) FROM 'by_hand.csv' GROUP BY state").fetchall())))


if __name__ == "__main__":
    main(*sys.argv[1:])
