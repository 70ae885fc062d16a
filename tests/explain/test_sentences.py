import operator
import re

import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.explain.words.labels import truncate_label
from clamix_widgets.explain.words.sentences import build_sentences

LEVELS = ["never", "rarely", "monthly", "weekly", "daily", "hourly"]
MOODS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
BOUNDS = {
    r"(?:over|after) (\S+)": operator.gt,
    r"(?:under|before) (\S+)": operator.lt,
    r"(?:at least|on or after) (\S+)": operator.ge,
    r"(\S+) or more": operator.ge,
    r"(?:at most|up to|on or before) (\S+)": operator.le,
    r"(\S+) or less": operator.le,
}


def make_random_clustering(seed):
    """Generate a table of mixed column types, each with a random dependence on the labels."""
    rng = np.random.default_rng(seed)
    n_rows, n_clusters = rng.choice([40, 300, 2000]), rng.integers(2, 6)
    labels = rng.integers(n_clusters, size=n_rows)

    def draw_signal():
        return rng.normal(size=n_clusters)[labels] * rng.choice([0, 1, 3]) + rng.normal(size=n_rows)

    def draw_codes(n_codes):
        return (draw_signal() + n_codes / 2).clip(0, n_codes - 1).astype(int)

    table = pd.DataFrame(
        {
            "price": np.exp(draw_signal()) * 3000,
            "ratio": draw_signal().round(1),
            "debt": np.maximum(draw_signal() * 10, 0).round(),
            "score": draw_codes(7) - 2,
            "n_seats": draw_codes(6) + 2,
            "color": np.array(["red", "green", "blue", "black", "white", "grey"])[draw_codes(6)],
            "use": pd.Categorical.from_codes(draw_codes(6), LEVELS, ordered=True),
            "mood": np.array([*MOODS, "Unsure"])[draw_codes(6)],
            "q8": np.where(draw_signal() > 0, "Your weight", "Not selected"),
            "owner": pd.array(draw_signal() > 0, "boolean"),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta((draw_signal() * 90).round(), "D"),
        }
    )
    for name in table.columns[rng.random(table.shape[1]) < 0.4]:
        table[name] = table[name].mask(draw_signal() > 1)
    weights = rng.lognormal(size=n_rows) * (rng.random(n_rows) > 0.1) if seed % 2 else None
    return table.iloc[:, rng.permutation(table.shape[1])[:5]], labels, weights


def evaluate_range(column, phrase):
    def parse_value(text):
        return pd.Timestamp(text) if column.dtype.kind == "M" else float(text.replace(",", ""))

    phrase = re.sub(r"^(of|from|equal to|on(?! or)) ", "", phrase)
    if " and " in phrase:
        return np.logical_and(*(evaluate_range(column, half) for half in phrase.split(" and ")))
    for pattern, test in BOUNDS.items():
        if match := re.fullmatch(pattern, phrase):
            return test(column, parse_value(match[1]))
    if " to " in phrase:
        return column.between(*map(parse_value, phrase.split(" to ")))
    return column.isin([parse_value(text) for text in phrase.split(" or ")])


def evaluate_claim(table, claim):
    """Parse `claim` and return the mask of the rows that it describes, independently of the profile."""
    if match := re.fullmatch(r"(lack|have) a value for (\w+)", claim):
        return table[match[2]].isna() == (match[1] == "lack")
    if match := re.fullmatch(r"have (.+) seats", claim):
        return evaluate_range(table["n_seats"], match[1])
    if match := re.fullmatch(r"select “(.+)” in q8", claim):
        return table["q8"] == match[1]
    if match := re.fullmatch(r"have (a value from )?(.+) for mood", claim):
        labels_in_claim = re.findall("“(.*?)”", match[2])
        return table["mood"].isin(
            MOODS[MOODS.index(labels_in_claim[0]) : MOODS.index(labels_in_claim[1]) + 1]
            if match[1]
            else labels_in_claim
        )
    if match := re.fullmatch(r"have “(yes|no)” for (\w+)", claim):
        return (table[match[2]] == (match[1] == "yes")).fillna(False)
    name, phrase = re.fullmatch(r"have (\w+) (.+)", claim).groups()
    labels_in_claim = re.findall("“(.*?)”", phrase)
    if labels_in_claim and phrase.startswith("from"):
        labels_in_claim = LEVELS[LEVELS.index(labels_in_claim[0]) : LEVELS.index(labels_in_claim[1]) + 1]
    return table[name].isin(labels_in_claim) if labels_in_claim else evaluate_range(table[name], phrase)


def assert_quantifier_matches(phrase, mask, weights):
    share = np.average(mask, weights=weights)
    phrase = phrase.lower().removeprefix("only ")
    exact = {"all": 1, "100%": 1, "none": 0, "0%": 0}
    if phrase in exact:
        assert (mask[weights > 0] == exact[phrase]).all()
    elif phrase in ("<0.1%", ">99.9%"):
        assert 0 < (share if phrase[0] == "<" else 1 - share) < 0.001
    else:
        assert 100 * share == pytest.approx(float(phrase[:-1]), abs=0.0501 if "." in phrase else 0.501)


@pytest.mark.parametrize("seed", range(40))
def test_every_sentence_is_true_of_the_rows(seed):
    table, labels, weights = make_random_clustering(seed)
    profile = cw.ClusterProfile(table, labels, weights)
    weights = np.ones(len(table)) if weights is None else weights
    n_checked = 0
    for cluster in profile.clusters[1:]:
        is_member = labels == cluster
        for against, reference in {"all": is_member | ~is_member, "rest": ~is_member, 0: labels == 0}.items():
            for sentence in build_sentences(profile, cluster, against):
                if sentence.finding:
                    quantifier, claim, reference_quantifier = re.fullmatch(
                        r"(?:Weighted, )?((?:[Oo]nly )?\S+) (.+), against (\S+) (?:overall|of the rest|of cluster 0)\.",
                        sentence.text,
                    ).groups()
                    mask = np.asarray(evaluate_claim(table, claim), bool)
                    assert_quantifier_matches(quantifier, mask[is_member], weights[is_member])
                    assert_quantifier_matches(reference_quantifier, mask[reference], weights[reference])
                    n_checked += 1
    assert n_checked


def test_a_sentence_uses_the_columns_own_noun():
    table = pd.DataFrame({"n_seats": [7] * 10 + [2, 4, 5, 5, 5] * 38})
    profile = cw.ClusterProfile(table, [0] * 10 + [1] * 190)
    assert profile.describe(0) == "All have 7 seats, against 5% overall."
    assert profile.describe(0, against=1) == "All have 7 seats, against none of cluster 1."


def test_frequent_missing_values_are_reported():
    labels = np.repeat([0, 1], 100)
    table = pd.DataFrame({f"x{i}": labels * 10 + np.arange(200) % 5 for i in range(6)})
    table["income"] = np.where(np.arange(200) < 40, np.nan, np.arange(200) % 3)
    assert "40% lack a value for income, against 20% overall." in cw.ClusterProfile(table, labels).describe(0)


def test_random_groups_rarely_have_significant_findings():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1000, 20))).assign(town=rng.choice(list("abcdefghij"), 1000))
    profile = cw.ClusterProfile(table, rng.integers(40, size=1000))
    first_sentences = [build_sentences(profile, cluster)[0] for cluster in profile.clusters]
    assert sum(sentence.finding is not None for sentence in first_sentences) <= 4


@pytest.mark.parametrize(
    ("labels", "weights", "against", "expected"),
    [
        ([0, 0, 0, 0], None, "all", "nothing to compare it with"),
        ([0, 0, 1, 1], None, 0, "the others are compared with"),
        ([0, 0, 1, 1], [0, 0, 1, 1], "all", "have no weight"),
        ([0, 0, 1, 1], [1, 1, 0, 0], "rest", "have no weight"),
        ([0, 0, 1, 1], None, "all", "every share is the same"),
    ],
)
def test_description_without_findings_gives_the_reason(labels, weights, against, expected):
    profile = cw.ClusterProfile(pd.DataFrame({"x": [1, 2, 1, 2]}), labels, weights)
    assert expected in profile.describe(0, against)


def test_single_row_cluster_uses_the_singular():
    profile = cw.ClusterProfile(pd.DataFrame({"fuel": ["coal"] + ["gas"] * 499}), [0] + [1] * 499)
    assert profile.describe(0) == "It has fuel “coal”, against 0.2% overall."


@pytest.mark.parametrize(
    ("name", "values", "claim"),
    [
        ("Do you smoke?", [True, False], "answer “yes” to “Do you smoke?”"),
        ("Do you smoke?", [None, True, False], "leave “Do you smoke?” unanswered"),
        ("q8", ["Your weight", "Not selected"], "select “Your weight” in q8"),
        ("Which of these films have you seen? Alien", ["Alien", None], "select “Alien” in “Which of these"),
        ("Alien (Which of these films have you seen?)", ["Alien", None], "select “Alien” in “Which of these"),
        (3, ["a", "b"], "have “a” for column 3"),
    ],
)
def test_survey_columns_are_phrased_as_questions(name, values, claim):
    table = pd.DataFrame({name: values[:1] * 60 + values[1:] * (60 // len(values[1:]))})
    assert cw.ClusterProfile(table, [0] * 60 + [1] * 60).describe(0).startswith(f"All {claim}")


def test_shared_question_is_written_once():
    question, rows = "Which of these films have you seen?", np.arange(120)
    table = pd.DataFrame({f"Alien ({question})": rows < 60, f"Jaws ({question})": rows < 80})
    assert cw.ClusterProfile(table, rows < 60).describe(True) == (
        f"All answer “yes” to “Alien” in “{question}”, against 50% overall. "
        "All answer “yes” to “Jaws”, against 67% overall."
    )


def test_adjacent_bands_are_merged():
    ages = ["18 - 34"] * 60 + ["35 - 64", "65 and up"] * 30
    profile = cw.ClusterProfile(pd.DataFrame({"age": ages}), [0] * 60 + [1] * 60)
    assert profile.describe(1) == "All have age 35+, against 50% overall."


def test_truncated_labels_keep_the_item():
    question = "Please rank these films in order of preference, with 1 being your favourite film."
    for name in (f"Episode IV A New Hope ({question})", f"{question[:-1]}: Episode IV A New Hope"):
        assert "Episode IV A New Hope" in truncate_label(name)
        assert len(truncate_label(name)) <= 72


def test_sentences_about_distributions_are_true_of_the_pooled_counts():
    pyramids = cw.datasets.load_pyramids()
    women = pyramids.to_frame()["women"]
    young = (women.iloc[:, :3].sum(axis=1) / women.sum(axis=1) > 0.35).to_numpy()
    description = cw.ClusterProfile(pyramids, np.where(young, "young", "old")).describe("young")
    share, top, overall = re.search(
        r"For women, (\d+)% are in the range 0-(\d+), against (\d+)%", description
    ).groups()
    counts_in_range = women.iloc[:, : (int(top) + 1) // 5].sum(axis=1)
    assert int(share) == round(100 * counts_in_range[young].sum() / women[young].to_numpy().sum())
    assert int(overall) == round(100 * counts_in_range.sum() / women.to_numpy().sum())


@pytest.mark.parametrize("seed", range(12))
def test_suggested_names_are_short_distinct_and_independent_of_call_order(seed):
    table, labels, weights = make_random_clustering(seed)
    first, second = (cw.ClusterProfile(table, labels, weights) for _ in range(2))
    names = [first.suggest_name(cluster) for cluster in first.clusters]
    assert names[::-1] == [second.suggest_name(cluster) for cluster in second.clusters[::-1]]
    assert len(set(names)) == len(names)
    assert all(0 < len(name) <= 60 for name in names)


def test_a_name_comes_from_the_most_specific_values():
    cars = cw.datasets.load_cars()
    assert cw.ClusterProfile(cars, cars["body-style"] == "wagon").suggest_name(True).startswith("wagon")
    assert cw.ClusterProfile(cars, cars["price"] > 17000).suggest_name(True).startswith("high price")
    assert cw.ClusterProfile(cars, cars["num-of-doors"] == 2).suggest_name(True).startswith("2 doors")


def test_name_writes_a_common_prefix_or_suffix_once():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 200)
    numbers = pd.DataFrame(rng.normal(size=(400, 2)) + labels[:, None] * [9, 3], columns=["price", "age"])
    assert cw.ClusterProfile(numbers, labels).suggest_name(1) == "high price and age"
    items = pd.DataFrame((rng.random((400, 2)) < [0.95, 0.85]) == labels[:, None], columns=["yummy", "tasty"])
    names = map(cw.ClusterProfile(items, labels).suggest_name, [0, 1])
    assert list(names) == ["not yummy or tasty", "yummy, tasty"]


def test_a_name_that_another_cluster_has_is_not_suggested():
    table = pd.DataFrame({"body_type": ["wagon"] * 30 + ["sedan"] * 30})
    assert cw.ClusterProfile(table, ["a"] * 30 + ["wagon"] * 30).suggest_name("a") == "wagon (2)"


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (
            "Do you consider yourself to be a fan of the Star Trek franchise?",
            "not a fan of the Star Trek franchise",
        ),
        ("Have you seen any of the 6 films in the Star Wars franchise?", "not seen any of the 6 films"),
        ("Alien (Which of these films have you seen?)", "not seen Alien"),
        ("q7", "q7: no"),
        ("backbone", "no backbone"),
        ("has_garden", "no garden"),
        ("is_member", "not member"),
    ],
)
def test_name_negates_a_yes_no_column(column, expected):
    assert (
        cw.ClusterProfile(pd.DataFrame({column: [False, True] * 30}), [0, 1] * 30).suggest_name(0) == expected
    )


def test_name_does_not_say_that_a_value_is_known():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 300)
    director = np.where(labels, rng.choice(list("abcdefghij"), 600), None)
    table = pd.DataFrame({"director": director, "length": rng.normal(labels * 2)})
    assert cw.ClusterProfile(table, labels).suggest_name(1) == "high length"


def test_name_and_sentence_give_the_levels_where_most_of_the_cluster_lies():
    moods = np.repeat(MOODS * 2, [5, 5, 30, 140, 20, 1, 1, 8, 40, 550])
    profile = cw.ClusterProfile(pd.DataFrame({"q1": moods}), np.arange(800) >= 200)
    assert profile.suggest_name(False) == "q1: Agree"
    assert profile.describe(False).startswith("85% have “Neutral” or “Agree” for q1")


def test_rare_category_is_not_listed():
    table = pd.DataFrame({"city": ["Lyon"] * 299 + ["Lyno"] + ["Nice"] * 300})
    profile = cw.ClusterProfile(table, np.arange(600) // 300)
    assert profile.suggest_name(0) == "Lyon"
    assert "Lyno" not in profile.describe(0)


def test_a_plural_is_not_read_as_a_count():
    profile = cw.ClusterProfile(pd.DataFrame({"orders": np.arange(200) * 10}), np.arange(200) >= 100)
    assert re.search(r"have orders over \d", profile.describe(True))


def test_questions_that_differ_only_in_the_middle_have_distinct_labels():
    rows = np.arange(200)
    template = (
        "Thinking about the last time that you flew, was the {} that we offered to you on board good enough?"
    )
    table = pd.DataFrame({template.format("meal"): rows < 100, template.format("seat"): rows < 140})
    description = cw.ClusterProfile(table, rows < 100).describe(True)
    assert "meal" in description
    assert "seat" in description


@pytest.mark.parametrize("max_length", range(12, 70, 3))
def test_truncation_keeps_brackets_and_numbers_whole(max_length):
    label = truncate_label(
        "Household income (before tax, in euros) of 12,500.75 or more [last full year]", max_length
    )
    assert (label.count("("), label.count("[")) == (label.count(")"), label.count("]"))
    assert set(re.findall(r"\d[\d,.]*", label)) <= {"12,500.75"}
    assert len(label) <= max_length


@pytest.fixture(scope="module")
def customers():
    rng, is_offline = np.random.default_rng(0), np.arange(900) < 300
    table = pd.DataFrame({"offline": is_offline})
    for name in ("backup", "security", "support", "streaming"):
        table[name] = np.where(is_offline, "No internet", rng.choice(["Yes", "No"], 900))
    return table.assign(
        charges=rng.normal(70 - 30 * is_offline, 15),
        region=np.where(rng.random(900) < 0.4 + 0.25 * is_offline, "north", "south"),
        revenue=rng.lognormal(7 - is_offline),
        churned=rng.random(900) < 0.2,
    )


def test_repeated_fact_is_stated_once_and_background_and_outcomes_follow(customers):
    inputs = ["backup", "security", "support", "streaming", "charges"]
    profile = cw.ClusterProfile(customers, "offline", inputs=inputs, outcomes=["revenue", "churned"])
    sentences = build_sentences(profile, True)
    assert [each.variable for each in sentences] == [
        "backup",
        "charges",
        None,
        "region",
        "revenue",
        "churned",
    ]
    assert sentences[2].text.endswith("security, support and streaming.")
    means = customers["revenue"][:300].mean(), customers["revenue"].mean()
    assert sentences[4].text == f"Mean revenue is {means[0]:,.0f}, against {means[1]:,.0f} overall."
    assert sentences[5].text.endswith("chance could explain the difference.")


def test_the_weight_is_named(customers):
    profile = cw.ClusterProfile(customers, "offline", "revenue")
    assert profile.describe(True).startswith("Weighted by revenue, all have")
    assert "weighted by revenue" in str(profile.rule(True))


def test_option_shares_are_of_those_who_answered():
    games = [["Chess", "Go"]] * 60 + [None] * 40 + [["Poker"], ["Poker", "Go"]] * 50
    description = cw.ClusterProfile(pd.DataFrame({"games": games}), np.arange(200) // 100).describe(0)
    assert "All of those who answered select “Chess” in games, against 38% overall." in description
    assert description.count("unanswered") == 1


def test_terms_are_mentioned():
    rng, labels = np.random.default_rng(0), np.arange(400) < 100
    words = ["the", "order", "parcel", "came", "and", "was", "quite", "very", "today", "box", "shop", "fine"]
    texts = [" ".join(rng.choice(words, 9)) + " refund" * (index < 64) for index in range(400)]
    profile = cw.ClusterProfile(pd.DataFrame({"comment": texts, "x": rng.normal(size=400)}), labels)
    assert profile.describe(True) == "64% mention “refund”, against 16% overall."
    assert profile.suggest_name(True) == "“refund”"
