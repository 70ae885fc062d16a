import os
import re
import shlex

import pytest

from clamix_widgets.app.messages import quote_argument, reword_message


@pytest.mark.parametrize(
    ("message", "terminal", "form"),
    [
        (
            "n_clusters=9 exceeds the number of rows (n_samples=3). Set n_clusters to at most 3.",
            "--clusters 9 exceeds the number of rows (3 rows). Set --clusters to at most 3.",
            "The number of clusters (9) exceeds the number of rows (3 rows). Set the number of clusters to at most 3.",
        ),
        (
            "No column varies. List one in include=[...].",
            "No column varies. List one in --include.",
            "No column varies. Clustering needs a column whose values vary.",
        ),
        (
            "It keeps -99 as a number (option: skip_rows).",
            "It keeps -99 as a number (option: --skip-rows).",
            "It keeps -99 as a number (option: “Skip rows”).",
        ),
        (
            "The table is empty (shape=(0, 2)). Pass dense=True, or call toarray().",
            *["The table is empty."] * 2,
        ),
        ("Column 'n_clusters=3. x=1' isn't numeric.", *["Column 'n_clusters=3. x=1' isn't numeric."] * 2),
        ("", "", ""),
    ],
)
def test_message_uses_the_terms_of_the_interface(message, terminal, form):
    assert (reword_message(message, "terminal"), reword_message(message, "form")) == (terminal, form)


@pytest.mark.parametrize("text", ["Sheet 1", ";", "|", "Q1 (2024)", "it's", "a&b", "dmy"])
def test_argument_is_quoted_for_both_cmd_and_posix_shells(text):
    quoted = quote_argument(text)
    assert quoted == (text if re.fullmatch(r"\w+", text) else f'"{text}"')
    assert shlex.split(quoted) == [text]


@pytest.mark.skipif(os.name == "nt", reason="Only POSIX shells expand these characters in double quotes.")
def test_characters_that_a_posix_shell_expands_get_single_quotes():
    assert quote_argument("$(x) `y`") == "'$(x) `y`'"
