"""The checks behind `yoto check-plugin`, for a plugin's own tests: call `check_plugin(NAME)`."""

from yoto_core.testing.checking import Finding, check_plugin, run_checks
from yoto_core.testing.numbers import numbers

__all__ = ["Finding", "check_plugin", "numbers", "run_checks"]
