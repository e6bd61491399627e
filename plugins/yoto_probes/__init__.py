"""Scoring a model that was trained on a corpus by labelled rows."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    summary = "classes and values by a linear probe, and multiple choice by likelihood"
    yield Plugin("prober", "labels", summary, "yoto_probes.prober:Labels")
