"""Campaigns whose trials the user runs, with no process that lasts from one call to the next."""
