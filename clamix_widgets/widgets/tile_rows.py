"""The rows of a mosaic's selected tile: the first few as a table, and all of them as a download."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from html import escape

import ipywidgets
import pandas as pd

from ..explain.crosstab import Crosstab
from ..explain.wording import format_count
from ..scene.text import truncate_text
from .assets import read_asset
from .export import DownloadFile, ExportMenu
lazy from ..report.table_formats import render_rows

MAX_DOWNLOAD_ROWS = 1_000_000
_PREVIEW_ROWS, _PREVIEW_COLUMNS, _MAX_CELL_WIDTH = 8, 40, 220


class TileRows(ipywidgets.VBox):
    """A preview table with a caption and an Export menu."""

    def __init__(self, report_errors: Callable[[], AbstractContextManager]) -> None:
        self.caption, self.table = ipywidgets.HTML(), ipywidgets.HTML()
        self._export_menu = ExportMenu(
            {"": {"Rows of this tile (CSV)": self.export_csv}}, report_errors
        ).widget
        self._export_menu.layout.flex, self._export_menu.layout.overflow = "none", "visible"
        layout = {"justify_content": "space-between", "flex_flow": "row nowrap"}
        header = ipywidgets.HBox(
            [self.caption, self._export_menu], layout=layout, _dom_classes=("cw-controls",)
        )
        super().__init__([header, self.table], layout={"overflow": "visible"})
        self.clear()

    def clear(self) -> None:
        """Show the prompt instead of rows."""
        self._tile: tuple[Crosstab, Hashable, Hashable] | None = None
        self.caption.value, self.table.value = "Click a tile to see its rows.", ""
        self._export_menu.layout.visibility = "hidden"

    def show_tile(self, crosstab: Crosstab, label_a: Hashable, label_b: Hashable) -> None:
        """Preview the rows that have both labels."""
        self._tile, rows = (
            (crosstab, label_a, label_b),
            crosstab._take_first_rows(label_a, label_b, _PREVIEW_ROWS + 1),
        )
        size_text = crosstab._format_size(crosstab._sum_cells(label_a, label_b))
        caption = f"<b>{escape(crosstab._format_cell_name(label_a, label_b))}</b>: {size_text}."
        if crosstab._is_sampled:
            caption += " Those shown come from a sample of the table."
        elif len(rows) > _PREVIEW_ROWS:
            caption += f" These are the first {_PREVIEW_ROWS}."
        if len(rows) and rows.shape[1] > _PREVIEW_COLUMNS:
            caption += f" Not shown: {format_count(rows.shape[1] - _PREVIEW_COLUMNS, 'more columns')}."
        self.caption.value, self.table.value = caption, _format_table_html(rows) if len(rows) else ""
        self._export_menu.layout.visibility = None

    def export_csv(self) -> DownloadFile:
        """Return all rows of the tile as a CSV file."""
        if self._tile is None:
            raise ValueError("No tile is selected. Click one first.")
        crosstab, label_a, label_b = self._tile
        # With weights this is an estimate, but it needs no pass over the rows.
        if (
            crosstab._sum_cells(label_a, label_b) / crosstab._counts.sum() * crosstab.n_rows
            > MAX_DOWNLOAD_ROWS
        ):
            raise ValueError(
                f"This tile has more than {MAX_DOWNLOAD_ROWS:,} rows, the limit for a download. "
                "In Python, the plot's rows attribute has them all."
            )
        return DownloadFile("tile.csv", *render_rows(crosstab.rows(label_a, label_b), ".csv"))


def _format_table_html(rows: pd.DataFrame) -> str:
    cells = rows.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    cells = cells.astype(object).map(_format_cell).mask(cells.isna().to_numpy(), "")
    table = cells.rename(columns=_format_cell).to_html(border=0, index_names=False)
    return f'<style>{read_asset("rows.css")}</style><div class="cw-rows">{table}</div>'


def _format_cell(cell: object) -> str:
    return truncate_text(f"{cell:.15g}" if isinstance(cell, float) else str(cell), _MAX_CELL_WIDTH)
