"""Edge-case tables and labels for layout tests."""

import numpy as np
import pandas as pd

LONG_NAME = "Price-sensitive suburban families with two or more children!"
QUESTION = "How satisfied were you with the overall quality of service?"
ANSWERS = [
    "Very dissatisfied",
    "Dissatisfied",
    "Neither satisfied nor dissatisfied",
    "Satisfied",
    "Very satisfied",
]


def odd_names(n=400):
    """Make a table with long, markup, TeX and non-Latin names, missing values and unassigned rows."""
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=n)
    table = pd.DataFrame(
        {
            QUESTION: pd.Categorical.from_codes(
                (group + rng.integers(-1, 2, n)).clip(0, 4), ANSWERS, ordered=True
            ),
            "<b>x</b>": rng.normal(group),
            "$a$": np.where(rng.random(n) < 0.82, 0, rng.integers(1, 19, n)),
            "都市": np.array(["東京", "大阪", "Москва", "<i>y</i>"])[(group + (rng.random(n) < 0.3)) % 4],
            "invoice": [f"C{i}" if i % 2 else i for i in range(n)],
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(400, size=n) + group * 200, "D"),
            "country": [f"Country number {i % 60}" for i in rng.zipf(1.5, n)],
            "income": np.where(rng.random(n) < 0.1 * group, np.nan, rng.lognormal(10 + group / 3)),
        },
        index=range(1, n + 1),
    )
    names = np.array([LONG_NAME, "<b>x</b>", "$a$ & $b$", "顧客", None], object)
    return table, names[np.where(rng.random(n) < 0.05, 4, group)]


def many_clusters(n_clusters=200):
    rng = np.random.default_rng(0)
    labels = np.arange(n_clusters * 10) % n_clusters
    return pd.DataFrame(rng.normal(rng.normal(size=(n_clusters, 6))[labels])).add_prefix("x"), labels


def one_cluster():
    return odd_names(60)[0], np.zeros(60, int)


def one_row_cluster():
    return odd_names(60)[0], np.r_[0, np.arange(59) % 2 + 1]


def one_variable():
    return pd.DataFrame({"x": np.arange(30) % 3}), np.arange(30) % 3


def all_unassigned():
    return odd_names(60)[0], np.full(60, -1)


TABLES = (odd_names, many_clusters, one_cluster, one_row_cluster, one_variable, all_unassigned)
