import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clamix_widgets as cw
from clamix_widgets.tables.encoder import TableEncoder
from clamix_widgets.tables.schema.inference import infer_schema
from clamix_widgets.tables.schema.schema import UnseenValueWarning

NAN = np.nan
TABLE = pd.DataFrame(
    {
        "amount": [1.0, 2, 9, NAN, np.inf, 2],
        "city": ["a", "b", "c", "b", None, "b"],
        "sex": ["m", "w", "m", "m", "m", "w"],
        "rating": ["Never", "Often", "Sometimes", "Don't know", "Often", "Often"],
        "Tea": ["Tea", None, None, "Tea", None, None],
        "constant": 1,
    }
)


def encode(table=TABLE, **options):
    encoder = TableEncoder(**{"scaling": "none", **options})
    return pd.DataFrame(encoder.fit_transform(table), columns=encoder.get_feature_names_out())


def test_codes_policy_keeps_raw_numbers_and_nan():
    encoder = TableEncoder(scaling="none", missing="keep", categories="codes")
    expected = [
        [1, 2, 9, NAN, NAN, 2],
        [0, 1, 2, 1, NAN, 1],
        [0, 1, 0, 0, 0, 1],
        [0, 2, 1, NAN, 2, 2],
        [1, 0, 0, 1, 0, 0],
    ]
    assert_array_equal(encoder.fit_transform(TABLE).T, expected)
    assert encoder.category_counts_.tolist() == [0, 3, 2, 0, 0]


@pytest.mark.parametrize(
    ("missing", "amount", "city"),
    [
        ("mean", 3.5, [0.2, 0.6, 0.2]),
        ("median", 2, [0, 1, 0]),
        ("zero", 0, [0] * 3),
        ("keep", NAN, [NAN] * 3),
    ],
)
def test_missing_policy(missing, amount, city):
    assert_allclose(encode(missing=missing).iloc[4, :4], [amount, *city])


def test_category_policies_select_features():
    assert list(encode(categories="drop")) == ["amount", "sex", "rating", "Tea"]
    ratings = encode(text_scales="categories", missing="keep").filter(like="rating: ")
    assert ratings.shape[1] == 3
    assert ratings.isna().all(axis=1).tolist() == [0, 0, 0, 1, 0, 0]
    assert encode(categories="codes", scaling="standard")["city"].tolist() == [0, 1, 2, 1, 1, 1]


def test_standard_scaling_matches_scikit_learn():
    table = cw.datasets.load_cars()[["price", "horsepower", "width"]].astype(float)
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    expected = StandardScaler().fit_transform(table, sample_weight=weights)
    assert_allclose(TableEncoder(missing="keep").fit_transform(table, sample_weight=weights), expected)


def test_onehot_group_has_total_variance_one():
    assert encode(scaling="standard", missing="keep").filter(like="city").var(ddof=0).sum() == pytest.approx(
        1
    )


@pytest.mark.parametrize("missing", ["mean", "median"])
def test_weights_equal_repetition(missing):
    weights, encoder = [3, 0, 1, 2, 1, 1], TableEncoder(infer_schema(TABLE), missing=missing)
    expected = clone(encoder).fit(TABLE.loc[TABLE.index.repeat(weights)]).transform(TABLE)
    assert_allclose(encoder.fit(TABLE, sample_weight=weights).transform(TABLE), expected, atol=1e-12)


def test_robust_scaling_clips_outliers():
    values = np.r_[np.random.default_rng(0).normal(size=30_000), 1e12, np.inf, NAN]
    matrix = TableEncoder(scaling="robust", dtype="float32").fit_transform(values[:, None]).ravel()
    assert matrix.dtype == np.float32
    assert matrix.std() == pytest.approx(1, abs=0.02)
    assert 5 < matrix[-3] == matrix[-2] < 7
    assert matrix[-1] == 0


def test_new_rows_are_converted_by_name_and_not_clipped():
    encoder = TableEncoder(scaling="none").fit(
        pd.DataFrame({"n": [0, 10], "b": [True, False], "c": ["x", "y"]})
    )
    with pytest.warns(UnseenValueWarning, match="'c' in 1 of 1 rows"):
        matrix = encoder.transform(pd.DataFrame({"other": [0], "c": ["z"], "b": ["Yes"], "n": ["25"]}))
    assert matrix.tolist() == [[25, 1, 0.5, 0.5]]
    with pytest.raises(ValueError, match="lacks 'n'"):
        encoder.transform(pd.DataFrame({"b": [True], "c": ["x"]}))


@pytest.mark.parametrize("options", [{}, {"scaling": "robust", "missing": "keep", "categories": "drop"}])
def test_fitted_state_round_trips_through_json(options):
    encoder = TableEncoder(**options).fit(TABLE)
    restored = TableEncoder.from_dict(json.loads(json.dumps(encoder.to_dict(), allow_nan=False)))
    assert_array_equal(restored.transform(TABLE), encoder.transform(TABLE))


def test_encoder_is_a_pipeline_step():
    cars = cw.datasets.load_cars()
    pipeline = clone(make_pipeline(TableEncoder(infer_schema(cars)), KMeans(3, random_state=0)))
    pipeline.set_params(tableencoder__categories="drop").fit(cars)
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(cars), pipeline[-1].labels_)
    assert "categories='drop'" in repr(pipeline[0])


def test_invalid_use_is_rejected():
    with pytest.raises(NotFittedError):
        TableEncoder().transform(TABLE)
    with pytest.raises(ValueError, match="scaling must be one of 'none', 'standard', 'robust'; got 'z'"):
        TableEncoder(scaling="z").fit(TABLE)
    with pytest.raises(ValueError, match="No column can be encoded"):
        TableEncoder(categories="drop").fit(TABLE[["city"]])
