"""The statistics of auto-accept: where to put the threshold, and when a sample has shown enough."""
