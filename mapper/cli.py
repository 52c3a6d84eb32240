"""The entry point shared by `manage.py` and the installed `leveret` command."""

import os
import sys


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mapper.settings")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
