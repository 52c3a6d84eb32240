"""The jobs that load a vocabulary and prepare it for ranking."""
