"""Training, exporting and scoring ride models."""
