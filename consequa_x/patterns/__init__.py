"""Conditions that set a tool's flagged actions apart from its others. They show association, not cause.

circumstances   what is known of one action: arguments, labels, the row before, the answer, earlier calls, time
terms           the tests that can be made of those, such as `args.amount > 500`
significance    whether a difference is more than chance, when actions share runs
search          the best conditions of one or two terms, in a sample of one tool's actions
survey          sampling an audit, and counting what was found over all of it
"""
