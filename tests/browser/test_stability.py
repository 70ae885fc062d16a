import pytest

pytestmark = pytest.mark.browser

TITLE = "How many clusters"
CODE = """
import numpy as np, clamix_widgets as cw
X = np.random.default_rng(0).normal(size=(150, 3)) + np.tile(np.eye(3) * 9, (50, 1))
explorer = cw.explore(X, cw.KCCA(2, random_state=0).fit(X))
explorer
"""


def test_study_completes_and_a_click_or_key_loads_clusters(open_app):
    app = open_app(CODE)
    app.open_tab("How many?")
    app.page.locator("text.label", has_text="3 clusters hold up best").wait_for()
    app.click_text(TITLE, "★")
    assert app.evaluate_in_kernel("explorer.profile.sizes.tolist()") == [50, 50, 50]
    app.press_keys("ArrowRight")
    assert app.evaluate_in_kernel("len(explorer.profile.clusters)") == 4
    assert "★" in app.get_texts(TITLE) and not app.errors
