#!/usr/bin/env python3
"""Leveret's command line."""

from mapper.cli import main

if __name__ == "__main__":
    main()
