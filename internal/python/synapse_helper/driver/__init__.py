"""Serves the kernel's requests inside the Spark driver."""
