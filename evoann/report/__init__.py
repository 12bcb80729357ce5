"""report.html: one file that works offline, made from the run folder alone."""

from evoann.report.page import warm_up_report, write_report

__all__ = ["warm_up_report", "write_report"]
