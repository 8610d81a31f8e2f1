"""`effect of`, `E(…)` and `P(…)`."""
