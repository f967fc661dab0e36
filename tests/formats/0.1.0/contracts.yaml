version: 1
sources:
  refunds:
    sql: sqlite:///shop.db
    table: refunds
    id: id
    lag: 1s
    created_at: created_at
    removed_at: voided_at
    timezone: UTC
    skew: 3s
    actor: created_by
    own_actors: [agent]
    ignore_case: [currency]
  notes:
    sql: sqlite:///shop.db
    query: SELECT id, order_id, written FROM notes
    id: [id]
    created_at: written
    time_unit: s
  tickets:
    file: tickets.after.csv
    before: tickets.before.csv
    as_of: after_runs
    id: id
    updated_at: changed
    timezone: UTC
    date_order: dmy
    decimal: "."
  holds:
    file: holds.xlsx
    sheet: Holds
    as_of: "2026-01-06T00:00:00Z"
    id: id
    removed_at: released_at
    timezone: UTC
tools:
  refund:
    creates: refunds
    where: {order_id: $args.order_id}
    expect: {amount: $args.amount, currency: eur}
    link: {key: $args.key}
    within: 30s
    stays: 5m
    count: 1
    undone_when: {status: cancelled}
    value: $args.amount
    claims: {success: "(?i)refunded", failure: "(?i)could not"}
    error_text: "^Declined"
    timeout_text: "^No answer"
  settle:
    all_of:
      - {updates: tickets, where: {id: $args.ticket_id}, expect: {status: closed}, within: 30s}
      - {creates: notes, where: {order_id: $args.order_id}, within: 30s}
  free:
    any_of:
      - {deletes: holds, where: {id: $args.hold_id}, within: 30s}
      - {creates: notes, where: {order_id: $args.order_id}, within: 30s}
