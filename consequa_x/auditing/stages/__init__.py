"""An audit as stages. Each is a function of one batch or one source, so it runs alike here, on a worker or on Dask.

    planning   each batch of runs   its actions, and the hashes of the values that find their rows
    joining    each range of hashes which actions share one
    reading    each source          the rows that some action looks for
    joining    once                 which batch judges each run and row; most stay where they are
    judging    each batch           verdicts, and leads for the second look
    looking    each source          further facts for the few suspects

Stages leave their work in a `Spill` and return only counts, so the caller holds no run and no row. Actions are known
by their number in the whole audit, and runs by their position.
"""
