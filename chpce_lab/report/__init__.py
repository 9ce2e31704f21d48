"""The notebooks' view of a store, and the site that is built from them."""

from chpce_lab.report.display import in_report
from chpce_lab.report.page import Page
from chpce_lab.report.site.build import Failure, Report, build_report

__all__ = ["Failure", "Page", "Report", "build_report", "in_report"]
