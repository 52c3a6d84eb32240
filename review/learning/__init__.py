"""Turning decisions into better rankings: what trains, when, and which codes are ranked again."""
