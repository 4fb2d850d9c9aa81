"""Installs the hooks in each Python process that Spark starts, and runs the module that this one hides."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

_other_paths = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_hidden = PathFinder.find_spec(__name__, _other_paths)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(module_from_spec(_hidden))

__import__("synapse_module_path").remove_spark_archives()
__import__("synapse_lakehouse_paths").install_hooks()
__import__("synapse_driver_hooks").install_hooks()
