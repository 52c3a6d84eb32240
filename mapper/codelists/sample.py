"""A made-up code list for the demo and the tests. It describes no real laboratory."""

from pathlib import Path

NAME = "Sample hospital codes (made up)"
PATH = Path(__file__).with_suffix(".csv")
