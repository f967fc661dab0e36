"""Exit statuses other than 0, done, and 1, a check that was asked for failed."""

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141
