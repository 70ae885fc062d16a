"""Parsers for rendered reports."""

import html
import io
import zipfile

import openpyxl
import pypdf

from clamix_widgets.report.export import render_report

FORMATS = (".html", ".xlsx", ".pdf", ".pptx")


def load_workbook(profile, **options):
    return openpyxl.load_workbook(io.BytesIO(render_report(profile, ".xlsx", **options)))


def load_pdf(profile, **options):
    return pypdf.PdfReader(io.BytesIO(render_report(profile, ".pdf", **options)))


def extract_text(profile, suffix, **options):
    """Return all text in the report, including text that is not displayed."""
    if suffix == ".pdf":
        return "\n".join(page.extract_text() for page in load_pdf(profile, **options).pages)
    content = render_report(profile, suffix, **options)
    return html.unescape(read_xml_parts(content) if suffix in (".xlsx", ".pptx") else content.decode())


def read_xml_parts(content):
    """Join the XML parts of an Office file, and those of the workbooks that it embeds."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    return "\n".join(
        read_xml_parts(archive.read(name)) if name.endswith(".xlsx") else archive.read(name).decode()
        for name in archive.namelist()
        if name.endswith((".xml", ".xlsx"))
    )


def parse_values_sheet(workbook, name="Values"):
    """Return the sheet `name` as {(variable, value): cells, starting with the total}."""
    table, variable = {}, None
    for label, *cells in workbook[name].iter_rows(min_row=5):
        if label.font.bold:
            variable = label.value
        else:
            table[variable, label.value] = cells
    return table
