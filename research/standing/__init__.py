"""Trials of an audit with a state: a simulated month, killed audits, and speed. Run it with `python -m`."""
