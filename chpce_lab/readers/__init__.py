"""Reading the output of benchmarks, with the format detected from the content."""

from chpce_lab.readers.formats import FORMATS, FolderFormat, Format
from chpce_lab.readers.runs import Run
from chpce_lab.readers.table import read

__all__ = ["FORMATS", "FolderFormat", "Format", "Run", "read"]
