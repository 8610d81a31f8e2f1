"""Bytes, text and numbers: what every reader and writer of files shares."""
