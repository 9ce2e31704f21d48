"""`Page`, through which a notebook shows a store, and `build_report`, which runs the notebooks."""

from chpce_lab.report.display import in_report
from chpce_lab.report.page import Page
from chpce_lab.report.site.build import Failure, Report, build_report

__all__ = ["Failure", "Page", "Report", "build_report", "in_report"]
