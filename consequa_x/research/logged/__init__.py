"""Replay of a logged run, in an environment that is built from what its audit kept. No live system is touched.

scene      one finding: its run, its verdicts, and the rows that they rest on
turns      the run as turns of the agent, and those as chat messages
effects    what each logged write did to the rows, going by what the audit found
rows       a copy of the rows from before the run, on which writes act
judge      the audit's own stages, on a replayed run and its rows
episode    one replay: logged answers to reads, writes on the copy, the user's turns as recorded
agent      a model or a function, asked for each turn
blaming    which turn, and which piece of context, made the finding likely
what_if    the rate of the finding under another prompt
"""
