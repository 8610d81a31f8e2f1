"""`fix slow so that latency <= 40ms`."""
