"""Bringing files of codes and mappings into a list: preview first, then all or nothing."""
