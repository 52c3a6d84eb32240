"""The features that describe a pair of a term and a candidate."""
