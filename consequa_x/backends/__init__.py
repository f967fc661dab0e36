"""Logs that are not files of a known format: tracing servers, and tables that a team keeps itself.

Both are first copied into a private scratch folder, as JSON Lines that `consequa_x.logs` reads. From there on an audit
knows only files, so it runs in parallel and out of core wherever its logs came from.
"""

from consequa_x.backends.given import GivenLogs, is_server, read_runs

__all__ = ["GivenLogs", "is_server", "read_runs"]
