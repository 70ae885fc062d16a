import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, Birch, KMeans, MeanShift
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

import clamix_widgets as cw
from clamix_widgets.cluster.adapter import adapt_model
from clamix_widgets.tables.schema.inference import infer_schema

TABLES = {
    "wine": load_wine(as_frame=True).data,
    "iris": load_iris(as_frame=True).data,
    "cars": cw.datasets.load_cars()[["length", "width", "curb-weight", "horsepower"]].dropna(),
}


def make_kmeans():
    return KMeans(3, n_init=2, random_state=0)


def make_search():
    return GridSearchCV(GaussianMixture(random_state=0), {"n_components": [3]}, cv=2)


def make_blobs(proportions, seed, row_count=300):
    rng = np.random.default_rng(seed)
    centers = np.array([[10, 10], [19, 10], [10, 19]])[rng.choice(3, row_count, p=proportions)]
    return pd.DataFrame(centers + rng.normal(size=centers.shape), columns=["a", "b"])


class OpaqueModel(BaseEstimator):
    def fit(self, X):
        self._model, self.n_features_in_ = make_kmeans().fit(X), X.shape[1]
        return self

    def predict(self, X):
        return self._model.predict(X)


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        make_kmeans(),
        make_pipeline(StandardScaler(), make_kmeans()),
        Birch(n_clusters=3),
        make_search(),
        cw.KCCA(3, n_init=2),
        cw.Leaders(3, n_init=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_rows_with_the_training_row_count_are_predicted(model, as_array):
    def convert(table):
        return table.to_numpy() if as_array else table

    training_table = make_blobs([0.6, 0.3, 0.1], 0)
    model.fit(convert(training_table))
    edited_table = training_table.copy()
    edited_table.iloc[[7, 150]] = [[19, 10], [10, 19]]
    new_tables = [make_blobs(proportions, 1) for proportions in ([0.25, 0.35, 0.4], [0.6, 0.3, 0.1])]
    for table in [*new_tables, edited_table, training_table[::-1], new_tables[0][:2]]:
        assert_array_equal(adapt_model(model).get_labels(table), model.predict(convert(table)))


@pytest.mark.parametrize("values", [(False, True), ("No", "Yes")])
def test_a_schema_converts_new_rows_for_a_third_party_model(values):
    table = make_blobs([0.4, 0.3, 0.3], 0)
    is_member = table.pop("b") > 15
    table["member"] = is_member.map(dict(zip((False, True), values, strict=True)))
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["member"]), (MinMaxScaler(), ["a"])
    )
    model, schema = make_pipeline(encoder, make_kmeans()).fit(table), infer_schema(table)
    for member in (is_member, is_member.map({False: "no", True: "yes"})):
        new_rows = table.astype(str).assign(member=member)
        assert_array_equal(adapt_model(model).predict(new_rows, schema), model[-1].labels_)
    with pytest.raises(ValueError, match="Column 'a'"):
        adapt_model(model).predict(table.assign(a="many"), schema)


def test_a_prediction_error_is_not_hidden_by_the_training_labels():
    table = pd.DataFrame({"color": list("rgb") * 20})
    model = make_pipeline(OneHotEncoder(), make_kmeans()).fit(table)
    with pytest.raises(ValueError, match="unknown categories"):
        adapt_model(model).get_labels(table.replace("r", "x"))


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()], ids=repr)
@pytest.mark.parametrize("table_name", TABLES)
def test_a_model_of_scaled_columns_gives_its_training_labels_or_an_error(table_name, scaler):
    table = TABLES[table_name]
    scaled = scaler.fit_transform(table)
    for model in (make_kmeans(), Birch(n_clusters=3, threshold=0.1), cw.KCCA(3, n_init=2)):
        for features in (scaled, pd.DataFrame(scaled, columns=table.columns)):
            adapter = adapt_model(model.fit(features))
            assert_array_equal(adapter.get_labels(table), model.labels_)
            for other_rows in (table[::2], table.sample(frac=1, random_state=0)):
                with pytest.raises(ValueError, match="scaled"):
                    adapter.get_labels(other_rows)


@pytest.mark.parametrize("factor", [1, 1e-6])
@pytest.mark.parametrize(
    "fit",
    [
        lambda X: make_search().fit(X),
        lambda X: make_pipeline(make_search()).fit(X),
        lambda X: FrozenEstimator(GaussianMixture(3, random_state=0).fit(X)),
        lambda X: OpaqueModel().fit(X),
    ],
    ids=["search", "pipeline", "frozen", "opaque"],
)
def test_a_wrapped_model_of_scaled_columns_is_refused(fit, factor):
    table = TABLES["cars"] * factor
    with pytest.raises(ValueError, match="scaled"):
        adapt_model(fit(StandardScaler().fit_transform(table))).get_labels(table)


@pytest.mark.parametrize("table_name", TABLES)
def test_a_subset_in_the_training_units_is_predicted(table_name):
    table = TABLES[table_name]
    for model in (make_kmeans().fit(table), make_search().fit(table)):
        labels = model.predict(table)
        for rows in (labels == 0, labels != 0, slice(3), slice(None, None, 2)):
            assert_array_equal(adapt_model(model).get_labels(table[rows]), labels[rows])


@pytest.mark.parametrize("model", [make_kmeans(), make_search()], ids=lambda model: type(model).__name__)
def test_a_model_of_standardized_indicators_is_refused(model):
    table = pd.get_dummies(cw.datasets.load_votes().dropna()).astype(float)
    with pytest.raises(ValueError, match="scaled"):
        adapt_model(model.fit(StandardScaler().fit_transform(table))).get_labels(table[::2])


def test_a_model_of_imputed_columns_gives_its_training_labels():
    table = make_blobs([0.4, 0.3, 0.3], 0)
    model = make_kmeans().fit(table)
    table.iloc[:5, 0] = np.nan
    assert_array_equal(adapt_model(model).get_labels(table), model.labels_)


def test_mean_shift_outliers_stay_unassigned():
    table = make_blobs([0.4, 0.3, 0.3], 0, 90)
    model = MeanShift(bandwidth=2, cluster_all=False).fit(table)
    assert -1 in model.labels_
    assert_array_equal(adapt_model(model).get_labels(table), model.labels_)


def test_a_search_over_a_pipeline_exposes_the_best_pipeline():
    table = TABLES["wine"]
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["ash", "hue"])), make_kmeans())
    adapter = adapt_model(GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 3]}, cv=2).fit(table))
    assert (adapter.name, adapter.get_input_columns(table.columns)) == ("KMeans", ["ash", "hue"])
    assert adapter.refit(table, np.ones(len(table)), 5, 0)[-1].cluster_centers_.shape == (5, 2)


@pytest.mark.parametrize(
    "model",
    [
        AgglomerativeClustering(None, distance_threshold=15),
        KMeans(2, init=np.eye(2)),
        GaussianMixture(2, means_init=np.eye(2), weights_init=[0.5, 0.5]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_refit_resets_the_parameters_that_fix_the_cluster_count(model):
    table = make_blobs([0.4, 0.3, 0.3], 0)
    refitted = adapt_model(model).refit(table, None, 3, 0)
    assert len(set(adapt_model(refitted).get_labels(table))) == 3


def test_a_model_with_a_connectivity_matrix_cannot_be_refitted():
    assert adapt_model(AgglomerativeClustering(connectivity=np.eye(3))).count_parameter is None


def test_predict_names_a_model_that_cannot_predict():
    table = TABLES["iris"]
    with pytest.raises(ValueError, match="DBSCAN has no predict"):
        adapt_model(DBSCAN().fit(table)).predict(table)


def test_importing_the_adapter_does_not_load_scikit_learn():
    code = "import sys, clamix_widgets.cluster.adapter; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
