"""The car-body paper's own method: input selection, three structures and nine trainers."""
