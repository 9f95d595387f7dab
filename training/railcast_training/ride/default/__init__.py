"""The default ride model: a TSF net behind delay lines in distance and resonators in time."""
