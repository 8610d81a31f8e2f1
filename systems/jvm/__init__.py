"""The ready system `jvm`."""
