"""The ride engine: track geometry in; acceleration, comfort and alerts out."""
