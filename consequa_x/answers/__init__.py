"""What a tool's answer amounts to. Logs, hooks, `safe_retry` and governed runs all read it here."""
