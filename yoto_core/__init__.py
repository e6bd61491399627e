"""yoto: choose a model's tokenizer with one training run.

These are the public names. Each is imported on first use, so that listing plugins loads no torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "errors": ["InputError", "Interrupted", "RunFailed", "YotoError"],
    "events": ["Evaluated", "Event", "Finished", "Notice", "Observer", "Pruned", "Started", "Trained"],
    "head": ["ValueHead"],
    "hooks": ["Plugin", "hookimpl"],
    "metrics": ["ANSWER_METRICS", "Metric"],
    "numerals": ["Number", "as_number", "split_numbers"],
    "profile": ["Profile"],
    "scheduler": ["Scheduler", "Standings"],
    "selector": ["Floats", "Indices", "Mask", "Outcomes", "Selector"],
    "settings": ["setting"],
    "state": ["State"],
    "statistics": ["measurably_ahead"],
    "task": ["Dataset", "Example", "Task"],
    "tokenizer": ["NumberTokenizer", "Tokenizer", "Traits", "ValueToken"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"yoto_core.{module}"), name)
    raise AttributeError(f"module 'yoto_core' has no attribute {name!r}")
