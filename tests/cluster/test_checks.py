import pytest

from clamix_widgets.cluster.checks import check_count


@pytest.mark.parametrize("value", [2.0, "2", None, True])
def test_count_must_be_an_integer(value):
    with pytest.raises(TypeError, match="n_init must be an integer"):
        check_count("n_init", value)
