"""Writing a page and its figures."""

import base64
import io
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from yoto_cli import terminal
from yoto_cli.report import style
from yoto_cli.report.comparison_page import comparison_page
from yoto_cli.report.job_page import job_page
from yoto_cli.report.samples_page import SAMPLES_NAME, samples_page
from yoto_cli.report.section import Section
from yoto_cli.report.text_plots import measurement_page
from yoto_core.jobs.comparison import COMPARISON_NAME, read_comparison
from yoto_core.jobs.measuring import Measurement
from yoto_core.present import words
from yoto_core.store.checksums import write_derived
from yoto_core.store.folder import Folder
from yoto_core.store.local_paths import without_local_paths
from yoto_core.store.staging import new_folder

REPORT_NAME = "report.html"
MEASUREMENT_NAME = "measurement.json"


def write_report(folder: str | Path) -> Path:
    """For a finished run, sweep, verification or comparison. Gives the page's path.

    A job also gets a second page, for all that quotes its data.
    """
    path = Path(folder)
    with _drawing():
        if (path / COMPARISON_NAME).exists():
            comparison = read_comparison(path)
            names = [*comparison.run.order, *comparison.sweep.order, comparison.run_model, comparison.sweep_model]
            files = _page_files(REPORT_NAME, "figures", *comparison_page(without_local_paths(comparison, names)))
        else:
            # The report comes last, so that both pages are there once it is.
            files = _page_files(SAMPLES_NAME, "samples", *samples_page(Folder(path)))
            files |= _page_files(REPORT_NAME, "figures", *job_page(Folder(path)))
    for kept in write_derived(path, files):
        terminal.say(f"A file that yoto cannot show it wrote is kept as {kept}.", stderr=True)
    return path / REPORT_NAME


def write_measurement(measurement: Measurement, folder: Path) -> Path:
    """In a new folder, with its figures as JSON beside the page. Gives the page's path."""
    with _drawing():
        files = _page_files(REPORT_NAME, "figures", *measurement_page(measurement))
    files[MEASUREMENT_NAME] = (json.dumps(measurement.to_dict(), indent=1) + "\n").encode()
    with new_folder(folder) as staged:
        (staged / "figures").mkdir()
        for name, content in files.items():
            (staged / name).write_bytes(content)
    return folder / REPORT_NAME


@contextmanager
def _drawing() -> Iterator[None]:
    with matplotlib.rc_context(style.RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _page_files(name: str, figure_folder: str, top: Mapping[str, Any], sections: Sequence[Section]) -> dict[str, bytes]:
    """The page's figures and then the page, by their names in the job's folder."""
    files, shown = {}, []
    for section in (section for section in sections if section.content):
        picture = None
        if isinstance(section.content, Figure):
            stem = f"{figure_folder}/{section.stem}"
            files[f"{stem}.pdf"] = _drawn(section.content, "pdf", date_field="CreationDate")
            files[f"{stem}.svg"] = _drawn(section.content, "svg", date_field="Date")
            picture = base64.b64encode(files[f"{stem}.svg"]).decode()
        shown.append((section.folded(), picture))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("yoto_cli.report", "."), autoescape=True)
    templates.filters["printable"] = words.printable
    page = templates.get_template("page.html.jinja").render(sections=shown, figure_folder=figure_folder, **top)
    return files | {name: page.encode()}


def _drawn(figure: Figure, file_format: str, date_field: str) -> bytes:
    """With no date, so that equal jobs give equal files."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, metadata={date_field: None})
    return buffer.getvalue()
