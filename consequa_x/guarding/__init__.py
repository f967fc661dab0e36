"""A contracts file at work inside the agent: it guards tools against a second call, and reads back for a recorder."""
