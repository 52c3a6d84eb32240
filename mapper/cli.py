"""The entry point shared by `manage.py` and the installed `leveret` command."""

import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mapper.settings")
    if sys.argv[1:2] == ["demo"]:
        os.environ["LEVERET_DEMO"] = "1"  # The settings read this to choose the demo's folder and database.
    try:
        execute_from_command_line(sys.argv)
    except KeyboardInterrupt:
        sys.exit(130)
