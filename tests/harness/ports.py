"""Ports for the kernels that the tests start."""

import random
import socket

# Jupyter chooses ephemeral ports, which the OS can assign to a concurrent test before the kernel binds them.
NON_EPHEMERAL_PORTS = range(15000, 32000)
PORT_NAMES = ("shell_port", "iopub_port", "stdin_port", "control_port", "hb_port")


def is_port_free(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def choose_kernel_ports():
    """Returns the port arguments of KernelManager and write_connection_file."""
    candidates = random.SystemRandom().sample(NON_EPHEMERAL_PORTS, 100)
    return dict(zip(PORT_NAMES, filter(is_port_free, candidates), strict=False))
