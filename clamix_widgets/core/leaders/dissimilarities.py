"""Clamix's six dissimilarities between a unit's share p and a leader's t, as one family.

Each is (p − t)² / (p^a · t^b). Expanded, it is linear in three powers of p, so three weighted sums
over a cluster's units (its *moments* A, B and C) give its leader, its error and the cost of any merge.
Arrays of moments have the shape (3, clusters, categories).
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import BoolArray, FloatArray, IndexArray, safe_divide


def smooth_shares(
    counts: FloatArray, totals: FloatArray | float, n_categories: int | IndexArray
) -> FloatArray:
    """Compute positive shares by additive smoothing: one pseudo-observation, uniform over the categories."""
    return (counts + 1 / n_categories) / (totals + 1)


@dataclass(frozen=True)
class Dissimilarity:
    """(p − t)² / (p^unit_power · t^leader_power)."""

    name: str
    unit_power: int
    leader_power: int

    @property
    def powers(self) -> tuple[int, int, int]:
        """The powers of p that are summed in the moments A, B and C."""
        return 2 - self.unit_power, 1 - self.unit_power, -self.unit_power

    @property
    def needs_smoothing(self) -> bool:
        """Whether a zero share can make the dissimilarity to the assigned leader infinite or undefined."""
        return self.unit_power > 0 or self.leader_power > 1

    def compute_leaders(self, moments: FloatArray) -> FloatArray:
        """Compute the t that minimises the error, for each cluster and category."""
        a, b, c = moments
        if self.leader_power == 0:
            return safe_divide(b, c)
        return np.sqrt(safe_divide(a, c)) if self.leader_power == 1 else safe_divide(a, b)

    def compute_coefficients(self, leaders: FloatArray) -> FloatArray:
        """Compute the coefficient of each of `powers`. See `find_excluded_categories` for zero leaders."""
        scale = safe_divide(np.ones(()), leaders**self.leader_power)
        return np.stack([scale, -2 * leaders * scale, leaders**2 * scale])

    def find_excluded_categories(self, leaders: FloatArray) -> BoolArray:
        """Return the mask of categories in which any positive share has infinite dissimilarity."""
        return leaders**self.leader_power == 0

    def compute_errors(self, moments: FloatArray, leaders: FloatArray) -> FloatArray:
        """Sum the dissimilarities of each cluster's units to its row of `leaders`, by category."""
        return np.maximum((moments * self.compute_coefficients(leaders)).sum(axis=0), 0)

    def compute_masses_and_coordinates(self, moments: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Express the error as weighted least squares: in t if `leader_power` is 0, and in 1/t if it is 2."""
        masses = moments[2 if self.leader_power == 0 else 0]
        return masses, safe_divide(moments[1], masses)

    def compute_merge_costs(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Compute the increase in error from merging clusters, by category, without cancellation."""
        if self.leader_power == 1:
            (a, _, c), (other_a, _, other_c) = left, right
            difference = np.sqrt(a * other_c) - np.sqrt(other_a * c)
            denominator = np.sqrt((a + other_a) * (c + other_c)) + np.sqrt(a * c) + np.sqrt(other_a * other_c)
            return 2 * safe_divide(difference**2, denominator)
        mass, coordinates = self.compute_masses_and_coordinates(left)
        other_mass, other_coordinates = self.compute_masses_and_coordinates(right)
        return safe_divide(mass * other_mass, mass + other_mass) * (coordinates - other_coordinates) ** 2


DISSIMILARITIES = {
    name: Dissimilarity(name, unit_power, leader_power)
    for name, unit_power, leader_power in [
        ("d1", 0, 0),
        ("d2", 0, 2),
        ("d3", 0, 1),
        ("d4", 2, 0),
        ("d5", 1, 0),
        ("d6", 1, 1),
    ]
}
