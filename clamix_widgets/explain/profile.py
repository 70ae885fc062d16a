"""`ClusterProfile`: the public entry point to the analyses of a clustering."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..cluster.adapter import ModelAdapter, adapt_model, is_estimator
from ..core.arrays import safe_divide
from ..core.caching import get_or_compute
from ..core.specificity import compute_contrast
from ..tables.counts import Reference
from ..tables.frames import validate_column_names
from ..tables.limits import format_truncated_list
from ..tables.schema.inference import DEFAULT_BINS
from ..tables.schema.schema import Schema
from ..tables.sources.base import CountOptions, Roles, Source, to_name_list
from ..tables.sources.dispatch import open_table
from ..tables.sparse_table import wrap_sparse
from .base_profile import BaseProfile
from .ranking import build_ranking_frame
lazy from .bars import Bars
lazy from .distances.geometry import Geometry
lazy from .distances.members import build_members_frame
lazy from .distances.neighborhood import Neighborhood
lazy from .outcomes import build_outcome_frame
lazy from .rules.rule import Rule, find_rule
lazy from .separation import Separation, compute_separation
lazy from .words.names import suggest_name
lazy from .words.sentences import describe_cluster


class ClusterProfile(BaseProfile):
    """Compute the distribution of every variable in every cluster, and compare it with a reference.

    The rows are counted once. Specificities, distributions and merges use only the counts, so their cost
    does not depend on the number of rows.

    Parameters
    ----------
    table : DataFrame, array, Distributions, sparse matrix, AnnData, or a Polars, Arrow, DuckDB, Dask or Spark table
        Columns of any type, with missing values. It is never modified.
    labels : column name, Series, array of shape (n_rows,) or fitted estimator
        A Series is matched by index, an array by position. -1 and missing labels mean unassigned.
    weights : column name, Series or array of shape (n_rows,), optional
        Row weights, which apply to every share, mean and size.
    bins : int or dict, default=6
        The approximate number of intervals of a numeric column, or ``{column: number or edges}``.
    inputs : list of column names, optional
        The columns that the clustering used; the others are background variables. By default, the input
        columns of an estimator given as `labels`, or else all columns.
    include : list of column names, default=()
        Columns to keep even if they are constant, or look like identifiers or free text.
    exclude : list of column names, default=()
        Columns to ignore. They are not listed in `excluded`.
    schema : Schema, optional
        The types, levels and bin edges to apply unchanged, from `infer_schema` or another profile.
        Columns that it does not describe, or that `bins` names, are inferred.
    outcomes : list of column names, default=()
        Columns such as revenue or churn, to summarize in their own units for every cluster. They are
        background variables, unless they are among the `inputs`.
    frequency_weights : bool, default=False
        True if a weight counts identical rows. Otherwise the scale of the weights has no meaning, and tests
        use the effective sample size.
    feature_names : list, optional
        The names of the columns of a sparse matrix or an array. By default, their positions.

    Attributes
    ----------
    variables : tuple of Variable
        The described columns.
    excluded : dict
        The reason for the exclusion of each other column.
    model : estimator or None
        The fitted estimator that was given as `labels`.
    inputs : tuple or None
        The columns that the clustering used, if they are known.
    outcomes : tuple
        The outcome columns.
    weight_name : hashable or None
        The name of the column or Series of weights.
    n_rows : int
        The number of rows, or of units for `Distributions`.

    Examples
    --------
    >>> table = pd.DataFrame({"fuel": list("ddddgggg"), "doors": [2, 4, 2, 4, 2, 4, 4, 4]})
    >>> profile = ClusterProfile(table, [0, 0, 0, 0, 1, 1, 1, 1])
    >>> profile.specificity().loc[0].to_dict()
    {'fuel': 0.5, 'doors': 0.125}
    >>> profile.distribution(1, "doors")["share"].to_dict()
    {2: 0.25, 4: 0.75, 'missing': 0.0}
    """

    def __init__(
        self,
        table: Any,
        labels: Any,
        weights: Any = None,
        bins: int | Mapping[Hashable, Any] = DEFAULT_BINS,
        inputs: Any = None,
        *,
        include: Any = (),
        exclude: Any = (),
        schema: Schema | None = None,
        outcomes: Any = (),
        frequency_weights: bool = False,
        feature_names: Any = None,
    ) -> None:
        if not isinstance(schema, Schema | None):
            raise TypeError(f"schema must be a Schema, from infer_schema; got {type(schema).__name__}.")
        adapter = adapt_model(labels) if is_estimator(labels) else None
        roles = _build_roles(outcomes, weights, frequency_weights)
        options = CountOptions(
            weights, schema, bins, include, exclude, adapter.levels if adapter else {}, roles.outcomes
        )
        reader = open_table(wrap_sparse(table, feature_names))
        source = reader.count_clusters(adapter or labels, options).with_roles(roles)
        _check_outcomes(source)
        # The adapter reads dense tables only.
        adapter = None if source.is_sparse else adapter
        self._set_state(source, adapter, _resolve_inputs(source, adapter, inputs), {}, source.cluster_counts)

    def __repr__(self) -> str:
        shape = f"{len(self.variables):,} variables, {len(self.clusters):,} clusters"
        excluded = f"; excluded: {format_truncated_list(self.excluded)}" if self.excluded else ""
        return f"<ClusterProfile: {self.n_rows:,} {self.unit_name}, {shape}{excluded}>"

    def specificity(self, against: Any = "all", adjusted: bool = False) -> pd.DataFrame:
        """Compute the distance of each variable's distribution in each cluster from the reference's.

        Parameters
        ----------
        against : {"all", "rest"} or cluster label, default="all"
            The reference group. For a cluster labeled "all" or "rest", pass ``as_reference(label)``.
        adjusted : bool, default=False
            Whether to rescale to 0 for a random group of the cluster's size, and 1 for its maximum.

        Returns
        -------
        DataFrame of shape (n_clusters, n_variables)
            The total variation distances.
        """
        comparison = self._get_comparison(against)
        return self._to_frame(comparison.adjusted if adjusted else comparison.specificity)

    def chance(self, against: Any = "all") -> pd.DataFrame:
        """Compute the expected specificity under random assignment of rows to clusters.

        Parameters
        ----------
        against : {"all", "rest"} or cluster label, default="all"
            The reference group.

        Returns
        -------
        DataFrame of shape (n_clusters, n_variables)
            The mean specificity of random groups of each cluster's size.
        """
        return self._to_frame(self._get_comparison(against).chance)

    def direction(self, against: Any = "all") -> pd.DataFrame:
        """Determine whether each variable is higher or lower in each cluster than in the reference.

        Parameters
        ----------
        against : {"all", "rest"} or cluster label, default="all"
            The reference group.

        Returns
        -------
        DataFrame of shape (n_clusters, n_variables)
            1 for higher or more often yes, and -1 for lower. 0 if the values have no order, or if they
            differ mostly in their spread or in being missing.
        """
        return self._to_frame(self._get_comparison(against).direction)

    def top_variables(
        self, n: int = 7, against: Any = "all", adjusted: bool = True, *, direction: str | None = None
    ) -> pd.DataFrame:
        """Rank the most specific variables of each cluster.

        A multi-select question or a text column appears once, as its most specific option or term.

        Parameters
        ----------
        n : int, default=7
            The number of variables per cluster.
        against : {"all", "rest"} or cluster label, default="all"
            The reference group.
        adjusted : bool, default=True
            Whether to rank by adjusted rather than raw specificity.
        direction : {"higher", "lower"}, optional
            Rank only the variables that differ in this direction. "higher" gives a cluster's markers.

        Returns
        -------
        DataFrame
            Indexed by cluster and rank (from 1), with the columns variable, specificity, chance, adjusted
            and direction, which is "higher", "lower" or "".
        """
        comparison = self._get_comparison(against)
        return build_ranking_frame(
            comparison, self._clusters.index, self._variable_names, n, adjusted, direction
        )

    def distribution(self, cluster: Any, variable: Hashable, against: Any = "all") -> pd.DataFrame:
        """Tabulate the distribution of one variable in one cluster and in the reference.

        Parameters
        ----------
        cluster : cluster label
            The cluster.
        variable : hashable
            The column name.
        against : {"all", "rest"} or cluster label, default="all"
            The reference group.

        Returns
        -------
        DataFrame
            One row for each value or interval, then one for missing. `count` is weighted; `share` and
            `reference` each sum to 1. `ratio` is the larger divided by the smaller, and `contrast` is the
            ratio, negated where `share` is the smaller. Both are infinite if one share is 0, and NaN if
            both are.
        """
        index, all_counts = self.get_cluster_index(cluster), self.counts(variable)
        counts = all_counts[index], self._get_comparison(against).sum_reference(all_counts)[index]
        share, reference = (safe_divide(each, each.sum()) for each in counts)
        is_defined = share.any() and reference.any()
        contrast = compute_contrast(share, reference) if is_defined else np.full(len(share), np.nan)
        levels = self.variable(variable)
        values = [*(levels.values or levels.labels), levels.missing_label]
        return pd.DataFrame(
            np.column_stack([counts[0], share, reference, np.abs(contrast), contrast]),
            pd.Index(values, object, name=variable, tupleize_cols=False),
            ["count", "share", "reference", "ratio", "contrast"],
        )

    def summarize_outcomes(self, columns: Any = None) -> pd.DataFrame:
        """Summarize columns such as revenue or churn for each cluster, in their own units.

        Parameters
        ----------
        columns : list of column names, optional
            By default, `outcomes`. A yes/no column gives its rate, a text scale is scored from 1, and another
            categorical gives the rates of its most frequent values, named "column: value".

        Returns
        -------
        DataFrame
            Indexed by column and cluster, with `base` (rows with a value), the weighted `mean`, `median`,
            `total` and `share_of_total`, `index` (100 is the overall mean), the mean's 95% interval `ci_low`
            and `ci_high`, `p_value` and `is_median_approximate`. `p_value` tests the cluster against the rest,
            with the Benjamini-Hochberg correction over the table. It is NaN for an input of the clustering.
        """
        return build_outcome_frame(self, columns)

    def relabeled(self, labels: Any, inputs: Any = None) -> ClusterProfile:
        """Profile another clustering of the same rows, with the same variables and weights.

        Parameters
        ----------
        labels : column name, Series, array of shape (n_rows,) or fitted estimator
            The other clustering.
        inputs : list of column names, optional
            The columns that it used. By default, those of an estimator given as `labels`, or else this
            profile's.

        Returns
        -------
        ClusterProfile
            A profile without merges.
        """
        adapter = adapt_model(labels) if is_estimator(labels) else None
        inputs = _resolve_inputs(self.source, adapter, inputs)
        source = self.source.relabel(adapter or labels)
        adapter = None if source.is_sparse else adapter
        outcomes = tuple(name for name in self.outcomes if name in source.schema)
        source = source.with_roles(replace(self.source.roles, outcomes=outcomes))
        profile = object.__new__(type(self))
        profile._set_state(
            source, adapter, self.inputs if inputs is None else inputs, {}, source.cluster_counts
        )
        return profile

    def bars(self, against: Any = "all") -> Bars:
        """Compute the values of Leisch's barcharts.

        Parameters
        ----------
        against : {"all", "rest"} or cluster label, default="all"
            The reference group.

        Returns
        -------
        Bars
            The shares and means of each cluster and of its reference.
        """
        comparison = self._get_comparison(against)
        return get_or_compute(self._bars, comparison.against, lambda: Bars._from_profile(self, comparison))

    def describe(self, cluster: Any, against: Any = "all") -> str:
        """Describe how a cluster differs from the reference, in the units of the data.

        Parameters
        ----------
        cluster : cluster label
            The cluster.
        against : {"all", "rest"} or cluster label, default="all"
            The reference group.

        Returns
        -------
        str
            A few sentences.
        """
        return describe_cluster(self, cluster, against)

    def rule(self, cluster: Any, against: Any = "all") -> Rule:
        """Find a short conjunction of conditions that selects a cluster's rows.

        Parameters
        ----------
        cluster : cluster label
            The cluster.
        against : {"all", "rest"} or cluster label, default="all"
            A cluster to separate it from. By default, all other rows.

        Returns
        -------
        Rule
            The conditions, with their precision and recall.
        """
        return find_rule(self, cluster, against)

    def suggest_name(self, cluster: Any) -> str:
        """Generate a short name from a cluster's most specific values.

        Parameters
        ----------
        cluster : cluster label
            The cluster.

        Returns
        -------
        str
            The name.
        """
        return suggest_name(self, cluster)

    def neighborhood(self, space: str = "auto") -> Neighborhood:
        """Compute each row's distances to its own center and to the nearest other center.

        Parameters
        ----------
        space : {"auto", "standardized", "raw", "categories"}, default="auto"
            The feature space. "auto" uses the distance of the clustering, if it is known.

        Returns
        -------
        Neighborhood
            The distances, shadows and cluster similarities.
        """
        return Geometry(self, space).get_labeled_neighborhood()

    def separation(self) -> Separation:
        """Test whether the clusters are separate groups or slices of one cloud.

        Returns
        -------
        Separation
            The groups of clusters with no dip in density between them, and a `verdict`.
        """
        return compute_separation(self)

    def members(self, cluster: Any, n: int = 5, *, space: str = "auto") -> pd.DataFrame:
        """List the most typical and the least typical rows of a cluster.

        Parameters
        ----------
        cluster : cluster label
            The cluster.
        n : int, default=5
            The number of rows of each kind.
        space : {"auto", "standardized", "raw", "categories"}, default="auto"
            The feature space, as in `neighborhood`.

        Returns
        -------
        DataFrame
            The rows, with their distances and shadows.
        """
        return build_members_frame(Geometry(self, space), cluster, n)

    @cached_property
    def _bars(self) -> dict[Reference, Bars]:
        return {}

    @cached_property
    def _variable_names(self) -> pd.Index:
        return pd.Index([variable.name for variable in self.variables], name="variable", tupleize_cols=False)

    def _to_frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self._clusters.index, self._variable_names, copy=True)


def _build_roles(outcomes: Any, weights: Any, frequency_weights: bool) -> Roles:
    if frequency_weights and weights is None:
        raise ValueError("frequency_weights=True needs weights: the column that counts identical rows.")
    weight_name = weights if pd.api.types.is_scalar(weights) else getattr(weights, "name", None)
    return Roles(tuple(dict.fromkeys(to_name_list(outcomes))), weight_name, bool(frequency_weights))


def _check_outcomes(source: Source) -> None:
    for name in source.roles.outcomes:
        if not source.has_row_values:
            raise ValueError("outcomes need one value per row, but the table is a Distributions.")
        if name not in source.schema:
            reason = source.excluded.get(
                name, "it is the labels, the weights or a set of options, or is in exclude"
            )
            raise ValueError(f"The outcome {name!r} is not a variable: {reason}.")


def _resolve_inputs(source: Source, adapter: ModelAdapter | None, inputs: Any) -> list[Hashable] | None:
    if inputs is not None:
        return validate_column_names("inputs", inputs, dict.fromkeys(source.columns))
    return None if adapter is None else adapter.get_input_columns(source.columns)
