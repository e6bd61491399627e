"""Ctrl-C outside training, readers that go away, and absurd paths."""

import os
import signal
import sys
from pathlib import Path

import pytest
from attrs import evolve

import yoto_cli.report
from helpers import YOTO, cli, distribution, finished, flags, read_result, tiny
from yoto_cli import launching
from yoto_cli.display import Display
from yoto_core import Evaluated, Finished, Planned, Started, run

PRESSES_WHILE_IMPORTED = """
import signal
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    raise ImportError("the installation is broken")
"""


@pytest.mark.parametrize("module", ["click", "slow_plugin"])
def test_ctrl_c_during_an_import_is_a_plain_stop(tmp_path, install, module):
    site = distribution(tmp_path / "site", "slow", {"slow": "slow_plugin"})
    (site / f"{module}.py").write_text(PRESSES_WHILE_IMPORTED)
    install(site)
    done = finished([*YOTO, "list-plugins"], code=130, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert (done.stdout, done.stderr) == ("", "Stopped.\n")


@pytest.fixture
def hears_ctrl_c():
    """A test run in the background starts with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_during_the_report_says_how_to_get_it(monkeypatch, hears_ctrl_c):
    def interrupted(_):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ValueError("what a plotting library makes of it") from None

    monkeypatch.setattr(yoto_cli.report, "write_report", interrupted)
    assert "yoto report run" in cli("run", "--out", "run", *flags(tiny()), code=130).stderr


def test_a_reader_that_has_gone_costs_neither_the_run_nor_its_report(monkeypatch):
    def closed_pipe():
        reader, writer = os.pipe()
        os.close(reader)
        return os.fdopen(writer, "w")

    with closed_pipe() as out, closed_pipe() as errors, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        patch.setattr(sys, "stderr", errors)
        launching.attend(Path("run"), lambda observers: run("run", tiny(), observers=observers), as_json=False)
    assert Path("run/report.html").exists()


def test_forced_colour_does_not_redraw_a_log(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    display = Display()
    display.on_event(
        Started("", Path("run"), "run", ["1digit"], "exact_match", higher_is_better=True, steps={"": 10}, device="cpu")
    )
    display.close()
    assert capsys.readouterr().err == "run of 1 candidate in run, on cpu, ranked on exact_match\n"


def test_a_log_gives_each_latest_score_once_and_why_the_search_ended(monkeypatch, capsys, easy_run):
    monkeypatch.setattr("yoto_cli.display._SECONDS_BETWEEN_LINES", 0)
    display = Display()
    display.on_event(Started("", Path("run"), "run", ["a", "b"], "hits", higher_is_better=True, steps={"": 10}))
    display.on_event(Planned("", {"a": 10, "b": 10}, 0.65))
    for name, score in [("a", 0.9), ("a", 0.9), ("b", 0.5)]:
        display.on_event(Evaluated(name, 10, {name: {"hits": score}}, {}, {}))
    display.on_event(Finished("", evolve(read_result(easy_run), is_settled=False)))
    assert capsys.readouterr().err.splitlines()[2:] == [
        "65% of the budget spent; latest score: a 0.900",
        "65% of the budget spent; latest score: b 0.500",
        "The search is over: its budget and finals allow no further model that would matter.",
    ]


@pytest.mark.parametrize("path", ["x" * 300, "new/" + "x" * 300])
def test_a_path_that_is_too_long_is_refused(path):
    assert "too long" in cli("run", "--out", path, *flags(tiny()), code=2).stderr
    for command in (["resume", path], ["report", path], ["predict", path, "1"], ["export", path, "out"]):
        assert "too long" in cli(*command, code=2).stderr
