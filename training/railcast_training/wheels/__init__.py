"""Training, exporting and scoring wheel models."""
