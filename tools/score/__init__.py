"""Incidents with a planted cause, and how often the first finding names it."""
