"""Synapse Kernel's code inside Python processes. Each subpackage states where it runs; the minimum is Python 3.9."""
