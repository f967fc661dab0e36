version: 1
sources:
  refunds: {sql: "sqlite:///ledger.db", table: refunds, id: id, before: empty.csv}
tools:
  issue_refund:
    creates: refunds
    where: {order_id: $args.order_id}
