"""Hold `audit()` against generated logs, tables and contracts whose truth is known.

    python -m research.audit_worlds [--offices] [--worlds N] [--seed S] [--workers N] [--output DIR]
    python -m research.audit_worlds [--offices] --show SEED

    generate ──> World ──> evidence ──> product ──> verdicts ─┐
                   └─────> truth ─────> exemptions ─────> oracle ──> survey

Only `product` calls the product, and only `evidence` knows its formats. The oracle shares no code with it.
"""
