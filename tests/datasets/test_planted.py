import pytest

from clamix_widgets.datasets import make_subspaces


def test_cluster_has_low_variance_only_in_its_subspace():
    table, labels, subspaces = make_subspaces()
    assert labels.value_counts().to_dict() == {-1: 1650, 0: 450, 1: 450, 2: 450}
    for cluster, subspace in enumerate(subspaces):
        assert tuple(table.columns[table[labels == cluster].std() < 0.1]) == subspace
    assert table.equals(make_subspaces()[0])


@pytest.mark.parametrize(
    ("options", "message"), [({"n_columns": 11}, "add up to 12"), ({"share": 0.4}, "cannot each")]
)
def test_oversized_clusters_raise(options, message):
    with pytest.raises(ValueError, match=message):
        make_subspaces(**options)
