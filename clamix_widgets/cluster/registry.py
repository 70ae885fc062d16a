"""The clustering methods by name, for `explore`, the command line and the dashboard.

Importing this module loads neither pandas nor scikit-learn, so that `--help` is fast.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

lazy from ..tables.schema.schema import Schema
lazy from . import methods


@dataclass(frozen=True)
class Method:
    """A registry entry.

    Attributes
    ----------
    title, summary : str
        The display name and a one-line description.
    fit : callable
        Takes a `FitTask` and returns a fitted estimator that can `predict` raw tables.
    accepts_n_clusters : bool
        Whether the caller can set the number of clusters.
    accepts_distributions : bool
        Whether the table can be `Distributions`.
    """

    title: str
    summary: str
    fit: Callable[..., Any] = field(repr=False)
    accepts_n_clusters: bool = True
    accepts_distributions: bool = False


# The lambdas defer the import of `methods` to the first fit.
METHODS = frozendict(
    {
        "auto": Method(
            "Automatic",
            "Any mix of columns. A good start.",
            lambda task: methods.fit_default(task),
            accepts_distributions=True,
        ),
        "leaders": Method(
            "Leaders",
            "Any mix of columns, numbers in intervals.",
            lambda task: methods.fit_leaders(task),
            accepts_distributions=True,
        ),
        "ward": Method(
            "Leaders, then Ward",
            "Many small clusters, merged into a tree.",
            lambda task: methods.fit_ward(task),
            accepts_distributions=True,
        ),
        "kmeans": Method(
            "k-means", "Round groups in standardised numbers.", lambda task: methods.fit_kcca(task, "kmeans")
        ),
        "kmedians": Method(
            "k-medians",
            "Like k-means, less swayed by outliers.",
            lambda task: methods.fit_kcca(task, "kmedians"),
        ),
        "neural-gas": Method(
            "Neural gas", "Like k-means, less tied to its start.", lambda task: methods.fit_neural_gas(task)
        ),
        "angle": Method(
            "Angle", "The same pattern, whatever its strength.", lambda task: methods.fit_kcca(task, "angle")
        ),
        "jaccard": Method(
            "Jaccard", "Yes/no columns: only a shared yes counts.", lambda task: methods.fit_jaccard(task)
        ),
        "principal": Method(
            "Principal components",
            "k-means on the main directions.",
            lambda task: methods.fit_principal_kmeans(task),
        ),
        "ratings": Method(
            "Ordinal mixture",
            "Ratings: tells opinion from scale usage.",
            lambda task: methods.fit_ordinal_mixture(task),
        ),
        "dense-units": Method(
            "Dense units",
            "Dense regions in a few columns.",
            lambda task: methods.fit_dense_units(task),
            accepts_n_clusters=False,
        ),
    }
)
DEFAULT_METHOD = "auto"


def get_method(name: str) -> Method:
    """Look up a registry entry.

    Parameters
    ----------
    name : str
        A key of `METHODS`.

    Returns
    -------
    Method
    """
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; got {name!r}.")
    return METHODS[name]


def fit_method(
    method: str,
    table: Any,
    n_clusters: int | None = None,
    *,
    schema: Schema | None = None,
    inputs: Any = None,
    exclude: Collection[Hashable] = (),
    weights: Any = None,
    frequency_weights: bool = False,
    random_state: Any = 0,
) -> Any:
    """Cluster a raw table with a registered method.

    Parameters
    ----------
    method : str
        A key of `METHODS`.
    table : DataFrame, array-like, lazy table or Distributions
        A lazy table is fitted on its sample.
    n_clusters : int, optional
        By default the method selects it.
    schema : Schema, optional
        The column definitions. By default they are inferred from `table`.
    inputs : list of column names, optional
        The candidate columns; by default, all but `weights` and those that the schema proposes as background.
        A method skips those that it cannot use.
    exclude : collection of column names, default=()
        Columns that are never inputs.
    weights : column name, Series or array-like of shape (n_rows,), optional
        Row weights.
    frequency_weights : bool, default=False
        Whether a weight counts identical rows, which the mixtures take into account when they select a count.
    random_state : int, RandomState or None, default=0
        The seed of the initialization.

    Returns
    -------
    estimator
        Fitted. Its `predict` takes a raw table, matches columns by name and ignores other columns.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cars = cw.datasets.load_cars()
    >>> fit_method("kmeans", cars, 3).predict(cars.head()).shape
    (5,)
    """
    entry = get_method(method)
    if n_clusters is not None and not entry.accepts_n_clusters:
        raise ValueError(f"method={method!r} determines the number of clusters itself. Omit n_clusters.")
    task = methods.FitTask.from_arguments(table, n_clusters, schema, inputs, exclude, weights, random_state)
    if not (task.has_row_values or entry.accepts_distributions):
        supported = " or ".join(
            repr(name)
            for name, other in METHODS.items()
            if other.accepts_distributions and name != DEFAULT_METHOD
        )
        raise TypeError(
            f"method={method!r} needs one value in each cell. For Distributions, use {supported}."
        )
    model = entry.fit(replace(task, frequency_weights=frequency_weights))
    model.is_count_selected_ = n_clusters is None
    return model
