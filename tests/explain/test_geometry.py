import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_blobs
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import clamix_widgets as cw
from clamix_widgets.explain.distances.geometry import Geometry
from clamix_widgets.explain.distances.projection import (
    build_custom_plane,
    build_principal_plane,
    get_component_shares,
)

WINE = load_wine(as_frame=True).data
CARS = cw.datasets.load_cars()


def make_blob_table(n_rows=600, n_clusters=4):
    X, labels = make_blobs(n_rows, 3, centers=n_clusters, cluster_std=2, random_state=0)
    return pd.DataFrame(X, columns=list("abc")), labels


def assert_neighborhoods_equal(neighborhood, other):
    assert_array_equal(neighborhood.second, other.second)
    assert_allclose(neighborhood.distance, other.distance, atol=1e-6)
    assert_allclose(neighborhood.second_distance, other.second_distance, atol=1e-6)


def assert_distances_match(neighborhood, distances):
    assert_allclose(
        np.column_stack([neighborhood.distance, neighborhood.second_distance]),
        np.sort(distances)[:, :2],
        atol=1e-6,
    )


@pytest.mark.parametrize("family", ["kmeans", "kmedians", "angle", "ejaccard"])
def test_kcca_is_measured_in_its_own_family_before_and_after_a_merge(family):
    X = (WINE - WINE.min()) / (WINE.max() - WINE.min())
    model = cw.KCCA(4, family=family, n_init=1, random_state=0).fit(X)
    profile = cw.ClusterProfile(X.assign(background=np.arange(178) % 7), model)
    assert_neighborhoods_equal(profile.neighborhood(), cw.Neighborhood(X, model.cluster_centers_, family))

    merged_center = model.family_.center(model.family_.prepare(X.to_numpy())[model.labels_ >= 2], None)
    expected = cw.Neighborhood(
        X, [*model.cluster_centers_[:2], merged_center], family, labels=model.labels_.clip(0, 2)
    )
    assert_neighborhoods_equal(profile.merge({3: 2}).neighborhood(), expected)


@pytest.mark.parametrize(
    "options", [{"ordered": True}, {"bins": 3}, *({"dissimilarity": f"d{n}"} for n in range(1, 7))], ids=str
)
def test_leaders_are_measured_by_the_root_of_their_dissimilarity(options):
    model = cw.Leaders(4, n_init=1, random_state=0, **options).fit(CARS)
    profile = cw.ClusterProfile(CARS, model)
    assert_distances_match(profile.neighborhood(), np.sqrt(model.transform(CARS)))
    assert np.isfinite(profile.merge({0: 1}).neighborhood().shadow).all()


def test_the_map_of_ordered_leaders_is_in_their_own_space():
    model = cw.Leaders(4, ordered=True, n_init=1, random_state=0).fit(CARS)
    geometry = Geometry(cw.ClusterProfile(CARS, model))
    centers = geometry.space.get_center_points(
        geometry.neighborhood_by_node.centers, geometry.neighborhood_by_node.labels
    )
    assert_allclose(
        geometry.space.points.make_squared_distance_function(centers)(slice(0, 205)),
        model.transform(CARS),
        atol=1e-9,
    )


def test_distances_of_distributions_do_not_depend_on_unit_weights():
    pyramids = cw.datasets.load_pyramids()
    model = cw.Leaders(4, n_init=1, random_state=0).fit(pyramids)
    squares = model.transform(pyramids) / pyramids.weights.mean(axis=1, keepdims=True)
    assert_distances_match(cw.ClusterProfile(pyramids, model).neighborhood(), np.sqrt(squares))
    assert_distances_match(cw.ClusterProfile(pyramids, model.labels_).neighborhood(), np.sqrt(squares))


def test_ward_is_measured_by_its_dissimilarity():
    model = cw.Ward(3).fit(CARS)
    neighborhood = cw.ClusterProfile(CARS, model).neighborhood()
    assert (neighborhood.distance**2).sum() == pytest.approx(model.inertia_)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_a_pipeline_is_measured_on_its_features(sparse_threshold):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["price", "length"]),
        (OneHotEncoder(), ["make", "body-style"]),
        sparse_threshold=sparse_threshold,
    )
    pipeline = make_pipeline(columns, KMeans(3, n_init=1, random_state=0)).fit(CARS)
    assert_distances_match(cw.ClusterProfile(CARS, pipeline).neighborhood(), pipeline.transform(CARS))


def test_arrows_name_the_input_columns_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), PCA(4), KMeans(3, n_init=1, random_state=0)).fit(WINE)
    arrows = build_principal_plane(Geometry(cw.ClusterProfile(WINE, pipeline)), (1, 2)).arrows
    loadings = pd.DataFrame(pipeline[1].components_[:2], columns=WINE.columns)
    assert len(arrows) > 6
    for arrow in arrows:
        assert_allclose(np.abs(arrow[2:]), loadings[arrow.variable].abs(), atol=0.01)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_a_gaussian_mixture_is_measured_by_each_components_covariance(covariance_type):
    X = (WINE / WINE.std()).iloc[:, -4:] * [1, 1, 1, 3]
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    profile, labels = cw.ClusterProfile(X, model), model.predict(X)
    precisions = [
        model.precisions_ if covariance_type == "tied" else model.precisions_[label] for label in labels
    ]
    offsets = X.to_numpy() - model.means_[labels]
    squares = [
        np.dot(offset, item) @ offset if item.ndim != 1 else offset**2 @ item
        for offset, item in zip(offsets, precisions, strict=True)
    ]
    assert_allclose(profile.neighborhood().distance ** 2, squares)
    assert_allclose(profile.neighborhood().centers, model.means_)
    assert get_component_shares(Geometry(profile))[0] < 0.7 or covariance_type == "spherical"

    # Under its precisions covariance, a group's mean squared distance is about its number of dimensions.
    merged = profile.merge({1: 0}).neighborhood()
    assert (merged.distance[labels < 2] ** 2).mean() == pytest.approx(4, rel=0.1)


def test_leaders_fitted_on_an_array_use_the_column_names():
    model = cw.Leaders(3, n_init=1, random_state=0).fit(WINE.to_numpy())
    geometry = Geometry(cw.ClusterProfile(WINE, model))
    assert_distances_match(geometry.neighborhood_by_node, np.sqrt(model.transform(WINE.to_numpy())))
    assert {arrow.variable for arrow in build_principal_plane(geometry, (1, 2)).arrows} <= set(WINE)


def test_a_pipeline_may_end_in_leaders():
    pipeline = make_pipeline(PCA(3), cw.Leaders(3, n_init=1, random_state=0)).fit(WINE)
    assert_distances_match(
        cw.ClusterProfile(WINE, pipeline).neighborhood(), np.sqrt(pipeline.transform(WINE))
    )


@pytest.mark.parametrize("model", [KMeans(3, n_init=1, random_state=0), AgglomerativeClustering(3)], ids=repr)
def test_a_model_fitted_on_scaled_columns_is_measured_on_scaled_columns(model):
    neighborhood = cw.ClusterProfile(WINE, model.fit((WINE - WINE.mean()) / WINE.std())).neighborhood()
    assert "standardised" in neighborhood.space
    assert neighborhood.summary["misplaced"].max() < 0.15


def test_centres_in_other_units_are_not_used_even_if_they_give_the_same_labels():
    X = pd.DataFrame({"x": np.r_[np.linspace(-110, -90, 20), np.linspace(90, 110, 20)]})
    model = KMeans(2, n_init=1, random_state=0).fit(X / 100)
    assert cw.ClusterProfile(X, model).neighborhood().shadow.max() < 0.2


def test_refitting_the_model_does_not_change_the_profile_centers():
    model = cw.Leaders(4, n_init=1, random_state=0).fit(CARS)
    profile, distances = cw.ClusterProfile(CARS, model), np.sqrt(model.transform(CARS))
    model.set_params(n_clusters=7).fit(CARS)
    assert_distances_match(profile.neighborhood(), distances)


def test_labels_without_a_model_select_their_original_space():
    def get_space(labels, table=WINE):
        return cw.ClusterProfile(table, labels).neighborhood().space

    kmeans = KMeans(4, n_init=1, random_state=0)
    assert "as they are" in get_space(kmeans.fit_predict(WINE))
    assert "standardised" in get_space(kmeans.fit_predict(StandardScaler().fit_transform(WINE)))
    assert "intervals" in get_space(cw.Leaders(6, random_state=0).fit_predict(CARS), CARS)
    assert "standardised" in get_space("make", CARS)
    assert "standardised" in get_space(GaussianMixture(3, random_state=0).fit_predict(WINE / WINE.std()))


@pytest.mark.parametrize("n_clusters", [3, 70])
def test_a_mixed_table_is_standardised_numbers_and_one_hot_categories(n_clusters):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 1e4, 400), "kind": rng.choice(["a", "b", None], 400)})
    table.loc[:5, "x"] = np.nan
    labels = np.arange(400) % n_clusters
    scaled = ((table["x"] - table["x"].mean()) / table["x"].std(ddof=0)).fillna(0)
    X = pd.concat(
        [scaled, pd.get_dummies(table["kind"], dummy_na=True), pd.get_dummies(table["x"].isna())], axis=1
    )
    X = X.to_numpy(float)
    expected = cw.Neighborhood(X, pd.DataFrame(X).groupby(labels).mean(), labels=labels)
    profile = cw.ClusterProfile(table, labels)
    assert_neighborhoods_equal(profile.neighborhood("standardized"), expected)
    plane = build_principal_plane(Geometry(profile, "standardized"), (1, 2))
    assert_allclose(np.abs(plane.coordinates), np.abs(PCA(2).fit_transform(X)), atol=1e-5)


def test_standardization_clips_outliers():
    table = pd.DataFrame({"x": np.r_[np.linspace(0, 1, 100), np.linspace(5, 6, 100), 1e9, np.inf]})
    neighborhood = cw.ClusterProfile(table, np.arange(202) >= 100).neighborhood("standardized")
    assert neighborhood.summary["mean_shadow"].max() < 0.2


def test_noise_has_no_centre_but_a_nearest_one():
    X, _ = make_blob_table()
    model = HDBSCAN(min_cluster_size=20, copy=True).fit(X)
    neighborhood, noise = cw.ClusterProfile(X, model).neighborhood(), model.labels_ == -1
    assert noise.any() and -1 not in neighborhood.clusters
    assert_array_equal(np.isnan(neighborhood.shadow), noise)
    centers = X[~noise].groupby(model.labels_[~noise]).mean()
    assert_neighborhoods_equal(neighborhood, cw.Neighborhood(X, centers, labels=model.labels_))


@pytest.mark.parametrize("seed", range(6))
def test_a_model_without_centers_keeps_its_space_if_scaling_fits_the_labels_too(seed):
    X = make_blobs(400, 3, centers=4, cluster_std=2, random_state=seed)[0] * [1, 3, 9]
    for model in (HDBSCAN(min_cluster_size=20, copy=True), AgglomerativeClustering(4, linkage="average")):
        assert "as they are" in cw.ClusterProfile(X, model.fit(X)).neighborhood().space


def make_pattern_table(is_binary):
    rng = np.random.default_rng(0)
    patterns = np.repeat(np.eye(3), 4, axis=1)[np.arange(90) % 3]
    if is_binary:
        return (rng.random(patterns.shape) < 0.04 + 0.92 * patterns).astype(float)
    return (patterns + rng.normal(0, 0.1, patterns.shape)) * rng.uniform(1, 1.5, (90, 1))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize(
    ("model", "metric", "parameters"),
    [
        *(
            (AgglomerativeClustering(3, metric=metric, linkage="average"), metric, {})
            for metric in (
                "correlation",
                "hamming",
                "jaccard",
                "chebyshev",
                "cosine",
                "cityblock",
                "canberra",
            )
        ),
        (DBSCAN(0.3, metric="correlation"), "correlation", {}),
        (DBSCAN(0.8, metric="minkowski", p=3), "minkowski", {"p": 3}),
        (
            DBSCAN(1, metric="seuclidean", metric_params={"V": np.arange(1, 13)}),
            "seuclidean",
            {"V": np.arange(1, 13)},
        ),
        (DBSCAN(0.6, metric=lambda u, v: np.abs(u - v).max()), "chebyshev", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_distances_use_the_metric_of_the_model(model, metric, parameters, in_pipeline):
    X = make_pattern_table(metric in ("hamming", "jaccard"))
    model = make_pipeline(SimpleImputer(), model) if in_pipeline else model
    profile = cw.ClusterProfile(X, model.fit(X))
    for neighborhood in (profile.neighborhood(), profile.merge({1: 0}).neighborhood()):
        rows = np.flatnonzero(neighborhood.labels >= 0)
        expected = cdist(X, neighborhood.centers, metric, **parameters)
        assert "Euclidean" not in neighborhood.space and len(rows) > 80
        assert_allclose(neighborhood.distance[rows], expected[rows, neighborhood.labels[rows]], atol=1e-9)
    assert profile.neighborhood().summary["misplaced"].max() < 0.05


def test_a_model_fitted_on_scaled_columns_keeps_its_metric():
    model = AgglomerativeClustering(3, metric="correlation", linkage="average")
    profile = cw.ClusterProfile(WINE, model.fit(StandardScaler().fit_transform(WINE)))
    assert profile.neighborhood().space == "correlation distance on standardised numbers"


def test_a_parameter_search_is_measured_by_its_best_model():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), KMeans(random_state=0)), {"kmeans__n_clusters": [3]}
    )
    assert_distances_match(cw.ClusterProfile(WINE, search.fit(WINE)).neighborhood(), search.transform(WINE))


def test_integer_weights_equal_repeated_rows():
    (X, labels), weights = make_blob_table(), np.arange(600) % 3
    weighted = cw.ClusterProfile(X, labels, weights=weights)
    repeated = cw.ClusterProfile(X.loc[X.index.repeat(weights)], labels.repeat(weights))
    assert_allclose(weighted.neighborhood("raw").summary, repeated.neighborhood("raw").summary)
    assert_allclose(*(get_component_shares(Geometry(item, "raw")) for item in (weighted, repeated)))


def test_a_rename_reuses_cached_distances():
    profile = cw.ClusterProfile(*make_blob_table())
    before, after = profile.neighborhood(), profile.merge({0: "zebra"}).neighborhood()
    assert after.distance is before.distance
    assert list(after.summary.index) == ["zebra", 1, 2, 3] and list(before.summary.index) == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_incremental_updates_equal_recomputation(seed):
    (X, labels), rng = make_blob_table(1500, 40), np.random.default_rng(seed)
    labels[:30] = -1
    profile, mapping = cw.ClusterProfile(X, labels), {}
    for step in range(8):
        first, second = rng.choice(np.arange(-1, 40), 2, replace=False).tolist()
        mapping = dict(list(mapping.items())[1:]) if step % 3 == 2 else {**mapping, first: second}
        recomputed = cw.ClusterProfile(X, labels).merge(mapping)
        assert_neighborhoods_equal(profile.merge(mapping).neighborhood("raw"), recomputed.neighborhood("raw"))


def test_a_lazy_table_is_measured_on_its_sample_and_reports_its_size():
    import polars as pl

    X, labels = make_blob_table(300_000)
    geometry = Geometry(cw.ClusterProfile(pl.from_pandas(X.assign(group=labels)).lazy(), "group"))
    assert (
        f"From a sample of {len(geometry.neighborhood_by_node.labels):,} of the 300,000 rows"
        in geometry.format_note()
    )
    assert build_custom_plane(geometry, ["a", "b"]).titles == ("a", "b")
    with pytest.raises(ValueError, match="two column names"):
        build_custom_plane(geometry, X[["a", "b"]])


def test_the_map_and_the_transformer_share_one_pca():
    plane = build_principal_plane(Geometry(cw.ClusterProfile(WINE, np.arange(178) % 2), "raw"), (1, 3))
    expected = cw.PrincipalSubspace(3, keep="largest").fit_transform(WINE)
    assert_allclose(plane.coordinates, expected[:, [0, 2]], atol=1e-7)
    assert plane.arrows[0].variable == "proline"


def test_custom_coordinates_are_matched_by_index():
    X, labels = make_blob_table()
    plane = build_custom_plane(Geometry(cw.ClusterProfile(X, labels)), X[["c", "a"]][::-1])
    assert_array_equal(plane.coordinates, X[["c", "a"]])


def test_members_are_the_nearest_rows_and_the_farthest():
    table = pd.DataFrame({"distance": [0.0, 1, 2, 3, 9, 20, 21]}, index=list("abcdefg"))
    profile = cw.ClusterProfile(table, [0, 0, 0, 0, 0, 1, 1])
    members = profile.members(0, n=2, space="raw")
    assert members.index.tolist() == [("most", "d"), ("most", "c"), ("least", "e"), ("least", "a")]
    assert members["distance_"].tolist() == pytest.approx([0, 1, 6, 3])
    assert members["distance"].tolist() == [3, 2, 9, 0]
    assert members["next cluster"].tolist() == [1] * 4
    assert len(profile.members(1, n=5)) == 2


def test_members_of_distributions_are_their_shares():
    pyramids = cw.datasets.load_pyramids()
    members = cw.ClusterProfile(pyramids, np.arange(237) % 2).members(0, n=3)
    assert_allclose(members.filter(like="women: ").sum(axis=1), np.ones(6))
    assert members.loc["most", "distance"].max() < members.loc["least", "distance"].min()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda profile: profile.neighborhood("gower"), "'standardized'"),
        (lambda profile: profile.neighborhood("raw"), "none missing"),
        (lambda profile: profile.members("rwd", n=0), "at least 1"),
        (lambda profile: profile.merge(dict.fromkeys(profile.clusters, -1)).neighborhood(), "unassigned"),
        (lambda profile: build_principal_plane(Geometry(profile), (0, 1)), "from 1 to 6"),
        (lambda profile: build_custom_plane(Geometry(profile), np.zeros((205, 3))), r"shape \(205, 2\)"),
        (lambda profile: build_custom_plane(Geometry(profile), np.zeros((9, 2))), "has 205 rows"),
        (lambda profile: build_custom_plane(Geometry(profile), ["price", "width"]), "in 4 of the rows"),
        (lambda profile: build_custom_plane(Geometry(profile), ["make", "width"]), "must be numbers"),
        (lambda profile: build_custom_plane(Geometry(profile), ["nope", "width"]), "not a column"),
    ],
)
def test_invalid_input_raises_an_error_with_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(cw.ClusterProfile(CARS, "drive-wheels"))
