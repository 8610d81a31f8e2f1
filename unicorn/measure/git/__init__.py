"""Commits as an option: their history, and a checkout of each. The user's repository is only ever read."""
