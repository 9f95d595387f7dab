"""The recipes of the shipped models. Run a module to rebuild its model and its card."""
