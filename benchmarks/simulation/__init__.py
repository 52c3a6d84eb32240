"""A reviewer who answers from the benchmark's labels works through real lists on a new install."""
