"""The pages of the notebooks on audits and traces. Each is a function of what is open and of the `Address`.

sources      which audits, states and traces the paths hold; `hints` words what they hold instead
opening      loading them
searching    the actions that hold some text
selecting    the actions worst first, and those that an address's filters leave
overview     the list beside the card, the patterns, and what was not checked; with `downloads` and `triage`
one_run      one run in depth
pairing      the actions that two sides share, and how their findings moved; `comparing` draws it
editing      contracts under edit, audited at each change
"""
