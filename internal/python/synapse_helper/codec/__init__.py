"""Serializes values. It runs in the local Python, the driver and exported jobs, and does not need Spark."""
