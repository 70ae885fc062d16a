"""A simulated survey in which the response styles are known."""

import numpy as np
import pandas as pd

# The mean latent opinion of each brand, from -3 (not at all) to 3 (very much).
_OPINIONS = {
    #              burger, sandwich
    "tasty": (0.7, 1.0),
    "fresh": (-0.9, 1.3),
    "healthy": (-1.7, 0.8),
    "filling": (0.8, 0.6),
    "greasy": (1.3, -1.1),
    "fast": (1.6, 0.5),
    "cheap": (1.0, -0.3),
    "handy": (1.4, 0.7),
    "spicy": (-1.0, -0.2),
    "bland": (-0.3, -1.0),
}
# A style turns an opinion into shift + scale * (opinion + noise).
_STYLES = {"moderate": (0.0, 0.7), "agreeable": (1.2, 0.7), "extreme": (0.0, 2.3)}
_NOISE_STD = 1.15
_AGES = {"18-29": 0.3, "30-44": 0.3, "45-59": 0.22, "60+": 0.18}
_VISITS = {"rarely": 0.35, "monthly": 0.4, "weekly": 0.25}
_AGREEABLE_BY_AGE = np.array([0.12, 0.25, 0.45, 0.65])
_EXTREME_BY_VISITS = np.array([0.05, 0.15, 0.5])


def make_ratings(
    n_respondents: int = 1000, *, skip_rate: float = 0.02, random_state: int | None = 0
) -> pd.DataFrame:
    """Simulate a survey in which two imaginary fast-food brands are rated on ten items, from 1 to 7.

    No real person or brand is described. Everyone holds the same opinions, up to noise; people differ only
    in how they use the scale. The design follows the example in F. Leisch's useR! 2009 talk.

    - The burger brand is rated in three styles: "moderate" uses the middle levels, "agreeable" the high
      levels (more common with age), and "extreme" the endpoints (common among weekly visitors).
    - The sandwich brand is rated in two, "moderate" and "extreme". Those who are extreme about burgers are
      more often extreme here too.
    - Gender and region have no effect.

    Parameters
    ----------
    n_respondents : int, default=1000
        The number of rows.
    skip_rate : float, default=0.02
        The probability that an answer is missing.
    random_state : int or None, default=0
        The seed. None gives a different table on each call.

    Returns
    -------
    DataFrame of shape (n_respondents, 26)
        Ten items named like "burger: tasty", ten named like "sandwich: tasty", the background columns
        "age", "visits", "gender" and "region", and the true styles in "burger style" and "sandwich style".

    Examples
    --------
    >>> survey = make_ratings()
    >>> survey.filter(like="burger:").shape
    (1000, 10)
    >>> list(survey["burger style"].cat.categories)
    ['moderate', 'agreeable', 'extreme']
    """
    if n_respondents < 1:
        raise ValueError(f"n_respondents must be at least 1, got {n_respondents}.")
    if not 0 <= skip_rate < 1:
        raise ValueError(f"skip_rate must be at least 0 and below 1, got {skip_rate}.")
    rng = np.random.default_rng(random_state)

    def draw_bernoulli(probability: np.ndarray) -> np.ndarray:
        return rng.random(n_respondents) < probability

    age = rng.choice(len(_AGES), n_respondents, p=list(_AGES.values()))
    visits = rng.choice(len(_VISITS), n_respondents, p=list(_VISITS.values()))
    extreme = draw_bernoulli(_EXTREME_BY_VISITS[visits])
    styles = {
        "burger": np.where(extreme, 2, draw_bernoulli(_AGREEABLE_BY_AGE[age])),
        "sandwich": np.where(draw_bernoulli(np.where(extreme, 0.5, 0.2)), 2, 0),
    }

    columns = {}
    for brand_index, (brand, style) in enumerate(styles.items()):
        shift, scale = np.array(list(_STYLES.values()))[style].T
        for item, opinions in _OPINIONS.items():
            latent_scores = shift + scale * rng.normal(opinions[brand_index], _NOISE_STD, n_respondents)
            answers = np.clip(np.rint(latent_scores) + 4, 1, 7).astype(np.int64)
            columns[f"{brand}: {item}"] = pd.arrays.IntegerArray(answers, draw_bernoulli(np.array(skip_rate)))
    columns["age"] = pd.Categorical.from_codes(age, list(_AGES), ordered=True)
    columns["visits"] = pd.Categorical.from_codes(visits, list(_VISITS), ordered=True)
    columns["gender"] = pd.Categorical(rng.choice(["female", "male"], n_respondents))
    columns["region"] = pd.Categorical(rng.choice(["east", "north", "south", "west"], n_respondents))
    for brand, style in styles.items():
        columns[f"{brand} style"] = pd.Categorical.from_codes(style, list(_STYLES)).remove_unused_categories()
    return pd.DataFrame(columns).rename_axis("respondent")
