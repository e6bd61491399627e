"""The tasks as they were for folders of formats 1 and 2, which kept no problems and so must load them again.

Such a folder has a revision of the rules: 1 in format 1, and in format 2 the one that its settings name. Each class
overrides only what differs from the next newer one. The core refuses problems that are not those of the folder.
"""

from collections.abc import Mapping
from typing import Any

from attrs import asdict

from yoto_core import Task
from yoto_tasks.migration.corpus import Text1, Text2
from yoto_tasks.migration.problems import UserFiles1, UserFiles2
from yoto_tasks.sources import FileTask
from yoto_tasks.text import Text


def migrated(task: FileTask, format: int, retired: Mapping[str, Any]) -> Task:
    first = format == 1 or retired.get("revision") == 1
    settings = asdict(task, recurse=False)
    if isinstance(task, Text):
        # Neither revision looked for overlaps.
        settings["overlap"] = 0
        return Text1(**settings) if first else Text2(**settings)
    if first:
        settings["final_answer"] = "whole"
        return UserFiles1(**settings)
    return UserFiles2(**settings)
