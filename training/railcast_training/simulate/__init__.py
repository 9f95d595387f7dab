"""Seeded simulators of a coach on its track and of a wearing fleet."""
