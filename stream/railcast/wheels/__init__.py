"""The wheel engine: trackside readings in; wear forecasts and alerts out."""
