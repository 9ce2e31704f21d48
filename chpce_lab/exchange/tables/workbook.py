"""The cells of an xlsx workbook. pandas would not tell an empty cell from an unsaved result."""

import io
import warnings
import zipfile
from dataclasses import dataclass
from itertools import islice
from typing import Any

from chpce_lab.errors import LabError
from chpce_lab.readers.files import MOST_BYTES


@dataclass(frozen=True)
class Worksheet:
    """A sheet's values, and the addresses of the formulas whose result the file lacks."""

    name: str
    visible: bool
    rows: list[list[object]]
    uncalculated: list[str]

    def check_formulas(self) -> None:
        """Raise `LabError` if a formula has no result."""
        if self.uncalculated:
            raise LabError(
                f"cell {self.uncalculated[0]} of the sheet {self.name!r} has a formula and no "
                "result; open the workbook in a spreadsheet program, and save it again"
            )


def worksheets(content: bytes, max_rows: int, max_columns: int) -> list[Worksheet]:
    """Return the first rows and columns of every sheet."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise LabError("it is a zip archive and no xlsx workbook; unpack or convert it")
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise LabError(f"it unpacks to more than the limit of {MOST_BYTES >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns about unknown styles.
            books = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=results)
                for results in (True, False)
            )
            pairs = zip(*(book.worksheets for book in books), strict=True)
            return [_read(results, formulas, max_rows, max_columns) for results, formulas in pairs]
    except LabError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own.
        raise LabError(f"it is a damaged workbook: {error}") from error


def _read(results: Any, formulas: Any, max_rows: int, max_columns: int) -> Worksheet:
    results.reset_dimensions()  # Some programs write a wrong size.
    formulas.reset_dimensions()
    sheet = Worksheet(results.title, results.sheet_state == "visible", [], [])
    for cells, written in islice(zip(results.rows, formulas.rows, strict=True), max_rows):
        sheet.rows.append([cell.value for cell in cells[:max_columns]])
        sheet.uncalculated.extend(
            formula.coordinate
            for cell, formula in zip(cells[:max_columns], written, strict=False)
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n"
        )
    return sheet
