"""Writing a report's files."""

import json
from pathlib import Path

from conformance.reporting.junit import as_junit
from conformance.reporting.model import Report, report_schema
from conformance.reporting.page import as_page
from reconciler.findings import Trouble


def write_files(folder: Path, files: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise Trouble(
            f"{folder} can't be written: {error.strerror}.", "Name another with --report."
        ) from None


def write_schema(folder: Path) -> None:
    write_files(folder, {"report.schema.json": json.dumps(report_schema(), indent=2) + "\n"})


def write_report(report: Report, folder: Path) -> None:
    write_schema(folder)
    as_json = report.model_dump_json(indent=2) + "\n"
    write_files(
        folder, {"report.json": as_json, "junit.xml": as_junit(report), "index.html": as_page(report)}
    )
