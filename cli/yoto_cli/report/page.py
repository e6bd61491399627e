"""Writing a page and its figures."""

import base64
import io
import warnings
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from yoto_cli import terminal, words
from yoto_cli.report import style
from yoto_cli.report.comparison_page import comparison_page
from yoto_cli.report.job_page import job_page
from yoto_core.selection.comparison import COMPARISON_NAME, read_comparison
from yoto_core.store.checksums import write_derived
from yoto_core.store.folder import Folder
from yoto_core.store.local_paths import without_local_paths

REPORT_NAME = "report.html"


def write_report(folder: str | Path) -> Path:
    """For a finished run, sweep, verification or comparison. Gives the page's path."""
    path = Path(folder)
    files: dict[str, bytes] = {}
    with matplotlib.rc_context(style.RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if (path / COMPARISON_NAME).exists():
            comparison = read_comparison(path)
            names = [*comparison.run.order, *comparison.sweep.order, comparison.run_model, comparison.sweep_model]
            top, sections = comparison_page(without_local_paths(comparison, names))
        else:
            top, sections = job_page(Folder(path))
        shown = [
            (each.folded(), _drawn(each.content, each.stem, files) if isinstance(each.content, Figure) else None)
            for each in sections
            if each.content
        ]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("yoto_cli.report", "."), autoescape=True)
    templates.filters["printable"] = words.printable
    files[REPORT_NAME] = templates.get_template("page.html.jinja").render(sections=shown, **top).encode()
    for kept in write_derived(path, files):
        terminal.say(f"A file that yoto cannot show it wrote is kept as {kept}.", stderr=True)
    return path / REPORT_NAME


def _drawn(figure: Figure, stem: str, files: dict[str, bytes]) -> str:
    """Adds the figure's files to `files`, and gives the SVG as base64."""
    for extension, metadata in (("pdf", {"CreationDate": None}), ("svg", {"Date": None})):
        buffer = io.BytesIO()
        figure.savefig(buffer, format=extension, metadata=metadata)
        files[f"figures/{stem}.{extension}"] = buffer.getvalue()
    return base64.b64encode(buffer.getvalue()).decode()
