"""Worlds whose tools are as people really have them: optional arguments, lists, tags, balances and several jobs.

    office ──> tables, their history, calls and the truth ──> the product ──> oracle

`office` acts each call out on plain dicts. Nothing in it or in `oracle` comes from the product.
"""
