"""The IPython extension. It runs in the user's local Python, 3.11 or later."""
