"""A search for the name of a class finds one definition."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for package in ("mapper", "review", "ml"):
        for path in (ROOT / package).rglob("*.py"):
            for name in re.findall(r"^class (\w+)", path.read_text(encoding="utf-8"), re.MULTILINE):
                places[name].append(str(path.relative_to(ROOT)))
    # Django requires these two names.
    del places["Command"], places["Migration"]
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
