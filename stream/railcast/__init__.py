"""Streaming ride-comfort and wheel-wear prediction for railways."""
