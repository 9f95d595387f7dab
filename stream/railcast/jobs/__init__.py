"""The engines in process: a file in, a folder of results out."""
