"""The tasks as they were for folders of formats 1 and 2, which kept no problems and so must load them again.

Such a folder has a revision of the rules: 1 in format 1, and in format 2 the one that its settings name. Each class
overrides only what differs from the next newer one. The core refuses problems that are not those of the folder.
The plugins are the subclasses here that add `migrated`, so that today's rules import none of the earlier ones.
"""

from collections.abc import Mapping
from typing import Any


def revision_of(format: int, retired: Mapping[str, Any]) -> int:
    return 1 if format == 1 or retired.get("revision") == 1 else 2
