import re

import numpy as np
import pytest

from clamix_widgets.scene.canvas import Canvas
from clamix_widgets.scene.text import measure_text, truncate_text, wrap_text
from clamix_widgets.scene.theme import (
    FOREGROUND,
    PALETTE,
    UNASSIGNED,
    assign_colors,
    get_palette_color,
    resolve_color,
)


def test_elements_of_one_colour_share_a_layer():
    canvas = Canvas(100)
    canvas.rects([0, 10, 20], 0, [5, 15, 25], 5, ["#ff0000", "#0000ff", "#ff0000"])
    red, blue = canvas.scene(10).layers
    assert (red.color, [path[0, 0] for path in red.split()]) == ("#ff0000", [0, 20])
    assert blue.points.tolist() == [[10, 0], [15, 0], [15, 5], [10, 5]]


@pytest.mark.parametrize("coordinate", [np.nan, np.inf])
def test_coordinates_must_be_finite(coordinate):
    with pytest.raises(ValueError, match="finite"):
        Canvas(100).dots([1, coordinate], 0, 2, FOREGROUND)


def test_add_scene_translates_all_elements():
    inner, outer = Canvas(20), Canvas(100)
    inner.segments(0, 0, 5, 5, FOREGROUND)
    inner.text(1, 2, "a")
    inner.target(0, 0, 5, 5, "tip", {"cluster": 1})
    outer.add_scene(inner.scene(10), 30, 40)
    scene = outer.scene(60)
    assert scene.layers[0].points.tolist() == [[30, 40], [35, 45]]
    assert scene.texts[0][:3] == (31, 42, "a")
    assert scene.targets[0][:4] == (30, 40, 35, 45)


@pytest.mark.parametrize(
    "text", ["How satisfied were you with the service in 2019?", "顧客セグメント" * 5, "W" * 60]
)
@pytest.mark.parametrize("width", [40, 90, 200])
def test_truncated_text_fits_and_keeps_both_ends(text, width):
    truncated = truncate_text(text, width)
    head, tail = truncated.split("…")
    assert measure_text(truncated) <= width
    assert head and text.startswith(head) and text.endswith(tail)


def test_parenthesized_question_is_elided_before_its_item():
    assert truncate_text("Your finances, including your income, assets, or debt (q0008_0010)", 200).endswith(
        "…(q0008_0010)"
    )
    assert truncate_text("Han Solo (How do you see these people?): liked", 150) == "Han Solo (…): liked"


def test_no_comma_is_adjacent_to_the_ellipsis():
    name = "Overall height of the vehicle, unladen, measured in inches"
    labels = [truncate_text(name, width) for width in range(100, 320)]
    assert not [label for label in labels if ",…" in label or "…," in label]


def test_wrapping_breaks_at_spaces_and_drops_control_characters():
    assert wrap_text("one two\nthree\x00four", measure_text("three four") + 1) == ["one two", "three four"]


def test_palette_colors_are_distinct_and_css_variables_resolve():
    assert len(set(PALETTE)) == len(PALETTE) == 30
    assert get_palette_color(-1) == UNASSIGNED not in PALETTE
    assert resolve_color(FOREGROUND) == "#1f2933"


@pytest.mark.parametrize(
    "text",
    [
        "price: (12500.5, 1,250,000] in the year 2019 or later",
        "Timer - Clicks (opening_page_timer_Clicks)",
        "Revenue 1234567.89 (net of tax) against 987654321",
        "How satisfied were you with each of these? [The staff at the desk (day shift)]",
    ],
)
def test_truncation_keeps_numbers_whole_and_brackets_paired(text):
    number = re.compile(r"\d+(?:[.,]\d+)*")
    for width in range(30, 420, 3):
        truncated = truncate_text(text, width)
        assert measure_text(truncated) <= width + 0.01
        assert set(number.findall(truncated)) <= set(number.findall(text))
        assert sum(map(truncated.count, "([")) == sum(map(truncated.count, ")]"))


def test_items_in_brackets_stay_distinct_after_truncation():
    question = "How satisfied were you with each of these?"
    items = ["The staff at the reception desk", "The cleanliness of the bathrooms"]
    assert len({truncate_text(f"{question} [{item}]", 150) for item in items}) == 2


def test_few_clusters_get_main_colors_whatever_their_indices():
    colors = assign_colors([4, 18, 14, 2, 24, -1])
    assert colors == [PALETTE[4], PALETTE[1], PALETTE[0], PALETTE[2], PALETTE[3], UNASSIGNED]
    assert assign_colors(range(25)) == list(PALETTE[:25])
    assert len(set(assign_colors(range(0, 360, 30)))) == 12


@pytest.mark.parametrize("word", ["unfavorably", "dissatisfied", "Impossible"])
def test_truncation_never_removes_only_a_negating_prefix(word):
    stem = word[3:] if word.startswith("dis") else word[2:]
    assert not any(truncate_text(f"Somewhat {word}", width).endswith(f"…{stem}") for width in range(30, 160))
