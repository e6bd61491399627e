"""One self-contained HTML page for a finished folder, with its figures as files too."""

from yoto_cli.report.page import REPORT_NAME, write_report

__all__ = ["REPORT_NAME", "write_report"]
