"""The entry points that start the driver helper, one for each transport."""
