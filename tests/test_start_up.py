import sys

from helpers import finished, flags, tiny

# Each takes a process about a second.
NEEDLESS = ["torch._dynamo", "sympy", "scipy.stats", "pandas", "transformers"]


def test_a_run_imports_nothing_heavy_that_it_does_not_need():
    settings = tiny() | {"finals": 1, "train.alone_steps": 2}
    done = finished([sys.executable, "-X", "importtime", "-m", "yoto_cli", "run", *flags(settings)])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported
    assert imported.isdisjoint(NEEDLESS)
