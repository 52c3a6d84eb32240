"""The ways to find candidates. Depths and weights were chosen on the benchmark's lab and condition sets."""
