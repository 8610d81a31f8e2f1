"""Adapters, which measure a system, and the processes that they start."""
