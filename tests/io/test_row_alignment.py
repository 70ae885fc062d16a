"""Original cells of a table whose rows were reordered or filtered."""

import io

import pytest

from clamix_widgets import read_table
from clamix_widgets.io.original import read_original_cells

CONTENT = b"id,member,share\n1,Yes,15%\n2,no,N/A\n3,yes,2.50%\n4,No,7%\n"


@pytest.mark.parametrize("rows", [[3, 2, 1, 0], [1, 3], [2, 2, 0]])
def test_cells_are_restored_after_reset_index(rows):
    table = read_table(io.BytesIO(CONTENT))
    expected = read_original_cells(table).values.take(rows).to_numpy().tolist()
    assert read_original_cells(table.take(rows).reset_index(drop=True)).values.to_numpy().tolist() == expected


def test_edited_column_stays_edited_after_reset_index():
    table = read_table(io.BytesIO(CONTENT)).take([3, 0]).reset_index(drop=True)
    cells = read_original_cells(table.assign(share=table["share"] * 2)).values
    assert (cells["member"].tolist(), cells["share"].tolist()) == (["No", "Yes"], [14, 30])


def test_row_never_gets_the_spelling_of_an_equal_row():
    table = read_table(io.BytesIO(CONTENT))[["member"]].take([3, 2]).reset_index(drop=True)
    assert read_original_cells(table) is None
