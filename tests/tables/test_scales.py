import numpy as np
import pandas as pd
import pytest

from clamix_widgets.tables.schema.inference import infer_schema
from clamix_widgets.tables.schema.scales import RatingScale, encode_ratings

WORDS = ["bad", "fair", "good"]


def make_ordered(answers, categories):
    return pd.Categorical(answers, categories, ordered=True)


@pytest.mark.parametrize(
    ("answers", "options", "levels"),
    [
        ([3, 1, None, 2], {}, [1, 2, 3]),
        (pd.array([1, -1, None, 0], dtype="Int8"), {}, [-1, 0, 1]),
        ([2, 0, 99, 1], {"missing_values": 99}, [0, 1, 2]),
        (["3", "1", "Don't know", "2"], {"missing_values": "Don't know"}, [1, 2, 3]),
        (pd.Categorical([3, 1, None, 2]), {}, [1, 2, 3]),
        (["good", "bad", None, "fair"], {"levels": WORDS}, WORDS),
        (["good", "bad", "Don't know", "fair"], {}, WORDS),
        (["good", "bad", "?", "fair"], {"levels": [*WORDS, "?"], "missing_values": ["?", "-"]}, WORDS),
        (make_ordered(["good", "bad", "?", "fair"], [*WORDS, "?"]), {"missing_values": ["?"]}, WORDS),
        ([0, 1, np.nan, 0.5], {"levels": np.array([1, 0.5, 0])}, [1, 0.5, 0]),
    ],
)
def test_equivalent_representations_give_same_codes(answers, options, levels):
    codes, scale = encode_ratings(pd.DataFrame({"q": answers}), **options)
    assert codes.ravel().tolist() == [2, 0, 3, 1]
    assert list(scale.levels) == levels


def test_items_share_one_scale_including_unused_levels():
    codes, scale = encode_ratings(pd.DataFrame({"a": [1, 2], "b": [7, 7]}))
    assert (codes.tolist(), list(scale.levels)) == ([[0, 6], [1, 6]], [1, 2, 3, 4, 5, 6, 7])
    table = pd.DataFrame({"a": make_ordered(["good"], ["bad", "good"]), "b": make_ordered(["bad"], WORDS)})
    assert encode_ratings(table)[0].tolist() == [[2, 0]]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"q": ["oft", "nie", "immer"]}, {}, r"no known order: \['immer', 'nie', 'oft'\].*levels="),
        ({"q": pd.Categorical(["oft", "nie", "immer"])}, {}, "no known order"),
        ({"q": ["good", "?"]}, {"levels": WORDS}, r"'q' has answers .*\['\?'\].*missing_values="),
        ({"q": [1, 2.5]}, {}, r"whole numbers.*2\.5"),
        ({"q": [1, np.inf]}, {}, "whole numbers.*inf"),
        ({"q": [1, 2, 3], "age": [20, 44, 61]}, {}, "item 'age'"),
        ({"q": [1, 2, 3, 99]}, {}, "from 1 to 99"),
        ({"q": [1, 2, 3, 4, 5, 8, 9]}, {}, r"\[8, 9\] lie apart"),
        ({"q": range(5000)}, {}, "not a rating"),
        ({"q": [None, None]}, {}, "no answer"),
        ({"a": make_ordered(WORDS, WORDS), "b": make_ordered(WORDS, WORDS[::-1])}, {}, "share one scale"),
        ({"q": [1]}, {"levels": [1, 2, 1]}, "each answer once"),
        ({"q": [1]}, {"levels": range(500)}, "1 to 101 levels"),
    ],
)
def test_invalid_scale_is_rejected(columns, options, message):
    with pytest.raises(ValueError, match=message):
        encode_ratings(pd.DataFrame(columns), **options)


@pytest.mark.parametrize("levels", [5, "abc", {1, 2}])
def test_unordered_levels_are_rejected(levels):
    with pytest.raises(TypeError, match="in order"):
        encode_ratings(pd.DataFrame({"q": [1]}), levels)


def test_whitespace_is_ignored():
    codes, scale = encode_ratings(pd.DataFrame({"a": [" 1", "2.0", " ", ""], "b": [3, 3, 3, None]}))
    assert (codes.T.tolist(), list(scale.levels)) == ([[0, 1, 3, 3], [2, 2, 2, 3]], [1, 2, 3])
    assert encode_ratings(pd.DataFrame({"a": ["yes ", "no"]}), ["no", "yes"])[0].ravel().tolist() == [1, 0]


@pytest.mark.parametrize(("answers", "code"), [([*range(1, 8), 9], 9), ([-1, *range(1, 6)], -1)])
def test_common_missing_code_is_not_inferred_as_level(answers, code):
    with pytest.raises(ValueError, match=rf"\[{code}\] lie apart"):
        encode_ratings(pd.DataFrame({"a": answers}))
    assert (
        len(encode_ratings(pd.DataFrame({"a": answers}), missing_values=code)[1].levels) == len(answers) - 1
    )


def test_text_items_that_lack_different_levels_share_one_scale():
    table = pd.DataFrame({"a": ["Never", "Rarely", "Often"] * 2, "b": ["Rarely", "Often", "Always"] * 2})
    for schema in (None, infer_schema(table)):
        assert encode_ratings(table, schema=schema)[1].levels == ("Never", "Rarely", "Often", "Always")


def test_schema_gives_levels_and_missing_values_of_each_item():
    table = pd.DataFrame({"a": [1, 2, 3, 4], "b": [4, 1, 2, 99]})
    schema = infer_schema(table, missing_values={"b": [4, 99]})
    codes, scale = encode_ratings(table[::3], schema=schema)
    assert (codes.tolist(), scale.levels, scale.missing_values) == ([[0, 4], [3, 4]], (1, 2, 3, 4), (99,))
    words = pd.DataFrame({"a": ["oft", "egal", "nie"]})
    schema = infer_schema(words, levels={"a": ["nie", "selten", "oft"]})
    assert encode_ratings(words, schema=schema)[0].ravel().tolist() == [2, 3, 0]


@pytest.mark.parametrize(
    ("answers", "levels", "missing_values", "is_text", "is_certain"),
    [
        ([*WORDS, "Don't know"], tuple(WORDS), ("Don't know",), True, True),
        (["oft", "nie", "immer"], ("immer", "nie", "oft"), (), True, False),
        ([1, 2, 4, 5], (1, 2, 3, 4, 5), (), False, True),
        ([1, 2, 3, 99], ("1", "2", "3", "99"), (), False, False),
    ],
)
def test_shared_scale_is_found(answers, levels, missing_values, is_text, is_certain):
    schema = infer_schema({"a": answers * 6, "sex": [1, 2] * 3 * len(answers), "b": answers[::-1] * 6})
    assert schema.find_rating_scale() == RatingScale(levels, ("a", "b"), missing_values, is_text, is_certain)
    assert schema.find_rating_scale(["a", "sex"]) is None
