"""`why latency at slow versus fast`."""
