"""Logs that are tables."""
