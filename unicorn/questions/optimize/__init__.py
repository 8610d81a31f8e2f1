"""`minimize latency subject to peak_memory < 1GB from production`, for one objective or for several."""
