"""The charts of a report, with the dimensions that the HTML and PDF formats share."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import batched
from typing import Any

from ..charts.barchart import BarchartOptions, build_barchart
from ..charts.distribution import build_distribution_chart
from ..charts.outcomes import build_outcomes_chart
from ..charts.overview import build_overview_chart
from ..charts.specificity import build_specificity_chart
from ..scene.primitives import Scene
from .contents import ClusterSection, ReportContents

WIDTH, GAP = 860, 28
HALF_WIDTH = (WIDTH - GAP) // 2
# The content height of an A4 page whose content width is `WIDTH`.
CONTENT_HEIGHT = 1240
# Together with the specificity chart, this many distribution charts fill one page.
DISTRIBUTIONS_PER_PAGE = 5
_CHART_HEIGHT = 300
_BAR_COUNT_CANDIDATES = (30, 20, 14, 10)
_MAX_BARCHART_CLUSTERS = 36
# This many rows of the outcomes chart fit in `CONTENT_HEIGHT`.
_MAX_OUTCOME_ROWS = 50


def build_summary_charts(contents: ReportContents, width: float = WIDTH) -> list[Scene]:
    """Build every page of the outcomes and of the heat map, then the barcharts if they fit in `CONTENT_HEIGHT`."""
    profile, against, charts = contents.profile, contents.against, []
    for outcomes in batched(
        contents.outcomes, max(1, _MAX_OUTCOME_ROWS // (len(profile.clusters) + 3)), strict=False
    ):
        charts += _build_pages(partial(build_outcomes_chart, profile, width, outcomes=outcomes))
    if len(profile.clusters) == 1:
        return charts
    charts += _build_pages(partial(build_overview_chart, profile, width, against=against))
    if len(profile.clusters) <= _MAX_BARCHART_CLUSTERS:
        for top in _BAR_COUNT_CANDIDATES:
            bars = build_barchart(profile, width, against=against, options=BarchartOptions(top=top))
            if bars.height <= CONTENT_HEIGHT:
                return [*charts, bars]
    return charts


def _build_pages(build_chart: Callable[..., Scene]) -> list[Scene]:
    """Build the first page of a chart, and each page that it links to."""
    first = build_chart()
    pages: set[Any] = {target.key["page"] for target in first.targets if target.key and "page" in target.key}
    return [first, *(build_chart(page=page) for page in sorted(pages - {0}))]


def build_section_specificity_chart(contents: ReportContents, section: ClusterSection) -> Scene:
    """Build the specificity chart of the cluster of `section`."""
    return build_specificity_chart(
        contents.profile, section.cluster, HALF_WIDTH, against=contents.against, height=_CHART_HEIGHT
    )


def iter_distribution_charts(
    contents: ReportContents, section: ClusterSection
) -> Iterator[tuple[Hashable, Scene]]:
    """Yield (variable name, chart) for the cluster of `section`, by descending adjusted specificity."""
    profile, against = contents.profile, contents.against
    for variable in contents.rank_variables(section):
        name = variable.name
        chart = build_distribution_chart(
            profile, section.cluster, name, HALF_WIDTH, against=against, height=_CHART_HEIGHT
        )
        yield name, chart
