import pandas as pd
import pytest

from clamix_widgets.datasets import make_ratings


def test_random_state_determines_the_table():
    pd.testing.assert_frame_equal(make_ratings(50), make_ratings(50))
    assert not make_ratings(50).equals(make_ratings(50, random_state=1))


def test_styles_match_the_docstring():
    survey = make_ratings(3000, skip_rate=0.1)
    ratings, style = survey.filter(like="burger:").astype(float), survey["burger style"]
    assert ratings.isna().mean(axis=None) == pytest.approx(0.1, abs=0.01)
    assert ratings.isin([1, 7]).mean(axis=1).groupby(style, observed=True).mean().idxmax() == "extreme"
    assert ratings.mean(axis=1).groupby(style, observed=True).mean().idxmax() == "agreeable"
    assert (style == "agreeable").groupby(survey["age"], observed=True).mean().is_monotonic_increasing
    assert list(survey["sandwich style"].cat.categories) == ["moderate", "extreme"]


@pytest.mark.parametrize("options", [{"n_respondents": 0}, {"skip_rate": 1}])
def test_error_names_the_invalid_parameter(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_ratings(**options)
