from collections.abc import Sequence
from typing import Any

from lookdown.evaluate.reports import pages
from lookdown.evaluate.reports.gallery import Mistake
from lookdown.evaluate.reports.published import benchmarks_with
from lookdown.reporting import thumbnails


def render_report(scores: dict[str, Any], mistakes: Sequence[Mistake]) -> str:
    calibration = scores["calibration"]
    return pages.render(
        "eval.html",
        scores=scores,
        mistakes=mistakes,
        colours=thumbnails,
        benchmarks=benchmarks_with(scores["by_type"]),
        reliability=calibration and pages.reliability_plot(calibration),
        coverage=calibration and pages.coverage_plot(calibration),
    )
