"""Concept search as you type. `service.search` is the way in."""
