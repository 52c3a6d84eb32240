"""Fitting the ensemble to decisions."""
