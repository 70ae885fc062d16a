import pytest
import traitlets

import clamix_widgets as cw
from clamix_widgets.explain.editing import create_segmentation
from clamix_widgets.widgets.overlay import PickEvent


@pytest.fixture
def profile():
    return cw.ClusterProfile(cw.datasets.load_cars(), "body-style")


@pytest.fixture
def selection(profile):
    selection = cw.Selection()
    selection._initialize(profile)
    return selection


def test_variable_follows_the_cluster_until_it_is_set(profile, selection):
    top = profile.specificity(adjusted=True).idxmax(axis=1)
    selection.cluster = "wagon"
    assert selection.variable == top["wagon"]
    selection.variable = "price"
    selection.cluster = "sedan"
    assert selection.variable == "price"
    selection.variable = None
    assert selection.variable == top["sedan"]


@pytest.mark.parametrize(("name", "value"), [("cluster", "van"), ("variable", "colour"), ("against", "van")])
def test_unknown_value_raises_and_changes_nothing(selection, name, value):
    before = selection.trait_values()
    with pytest.raises(ValueError, match=value):
        setattr(selection, name, value)
    assert selection.trait_values() == before


def test_unknown_options_raise(profile):
    with pytest.raises(TypeError, match="no option 'clutser'"):
        cw.Selection(clutser=1)
    with pytest.raises(TypeError, match=r"no option 'tpo'.*top"):
        cw.SpecificityChart(profile, tpo=3)
    with pytest.raises(traitlets.TraitError, match="adjusted"):
        cw.Selection(sort="size")


def test_cluster_and_reference_follow_merges_and_undo(profile, selection):
    selection.update({"cluster": "hardtop", "against": "wagon"})
    selection.merge(["hardtop", "convertible"])
    selection.rename("wagon", "estate")
    assert (selection.cluster, selection.against) == ("convertible+hardtop", "estate")
    selection.merge(["convertible+hardtop", "estate"], "rare")
    assert (selection.cluster, selection.against) == ("rare", "all")
    for _ in range(3):
        selection.undo()
    assert selection.segmentation.clusters == profile.clusters and not selection.can_undo


@pytest.mark.parametrize("name", ["sedan", " ", "all", -1, "-1", None])
def test_invalid_name_raises_and_changes_nothing(selection, name):
    with pytest.raises(ValueError, match=r"already used|blank or reserved"):
        selection.rename("wagon", name)
    assert not selection.segmentation.names and not selection.can_undo


def test_view_profiles_can_be_replaced(profile):
    cars, selection = cw.datasets.load_cars(), cw.Selection(cluster="wagon")
    views = [view(profile, selection) for view in (cw.ClusterSelector, cw.SpecificityChart)]
    for labels, cluster in (("body-style", "wagon"), ("fuel-type", "diesel")):
        other = cw.ClusterProfile(cars[:150], labels)
        for view in views:
            view.profile = other
        assert selection.cluster == cluster and not views[0].error and not views[1].error
    selection.rename("gas", "petrol")
    with pytest.raises(ValueError, match="wagon"):
        selection.cluster = "wagon"


def test_observers_see_only_consistent_states(selection):
    selection.cluster = "wagon"
    observations = []
    selection.observe(lambda _: observations.append(selection.cluster in selection.segmentation.clusters))
    selection.rename("wagon", "estate")
    assert observations and all(observations)


def test_undone_name_is_suggested_for_the_same_rows(selection):
    selection.rename("wagon", "estate")
    assert selection._find_previous_name("estate") is None
    selection.undo()
    assert (selection._find_previous_name("wagon"), selection._find_previous_name("sedan")) == (
        "estate",
        None,
    )


def test_redo_reapplies_undone_edits_until_a_new_edit(selection):
    selection.rename("wagon", "estate")
    selection.merge(["sedan", "estate"])
    edited = selection.segmentation
    for _ in range(3):
        selection.undo()
    for _ in range(3):
        selection.redo()
    assert selection.segmentation is edited and not selection.can_redo
    selection.undo()
    selection.rename("sedan", "saloon")
    assert not selection.can_redo


def test_renaming_the_reference_keeps_it(selection):
    selection.update({"cluster": "wagon", "against": "wagon"})
    selection.rename("wagon", "estate")
    assert (selection.cluster, selection.against) == ("estate", "estate")


def test_edits_of_one_gesture_are_one_undo_step(profile):
    tree = cw.ClusterTree(profile)
    for gesture_id, counts in [("first", (4, 3)), ("second", (2, 1)), ("no change", (2, 1))]:
        for n_clusters in counts:
            tree._receive_event(PickEvent("move", {"n_clusters": n_clusters}, gesture_id=gesture_id))
    for expected_count in (3, 5):
        tree.selection.undo()
        assert tree.n_clusters == expected_count
    assert not tree.selection.can_undo


def test_a_segmentation_of_the_same_clustering_can_be_assigned(selection):
    cars = cw.datasets.load_cars()
    selection.segmentation = create_segmentation(cw.ClusterProfile(cars, "body-style")).rename(
        "wagon", "estate"
    )
    assert "estate" in selection.segmentation.clusters and selection.can_undo
    with pytest.raises(ValueError, match="another clustering"):
        selection.segmentation = create_segmentation(cw.ClusterProfile(cars, "fuel-type"))


def test_replacing_the_profile_keeps_the_edits_if_the_labels_are_equal(profile):
    selector = cw.ClusterSelector(profile)
    selector.selection.rename("wagon", "estate")
    selector.profile = cw.ClusterProfile(cw.datasets.load_cars()[:150], "body-style")
    assert selector.shown.row_counts["estate"] == selector.profile.row_counts["wagon"]
    selector.selection.undo()
    assert selector.shown is selector.profile
