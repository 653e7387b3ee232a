"""Published accuracies, in percent, on the whole test splits. Lookdown measured none of them."""

from collections.abc import Iterable
from dataclasses import dataclass

Row = tuple[str, tuple[float | None, ...]]
"""A model, with its accuracy on each type, then AA, then OA."""

_CO_LLAVA = "Co-LLaVA: Efficient Remote Sensing Visual Question Answering via Model Collaboration"


@dataclass(frozen=True)
class Benchmark:
    name: str
    types: tuple[str, ...]
    source: str
    rows: tuple[Row, ...]
    questions: int | None = None


_HR_TYPES = ("count", "presence", "comp", "area")
BENCHMARKS = (
    Benchmark(
        "RSVQA-LR",
        ("count", "presence", "comp", "rural_urban"),
        f"{_CO_LLAVA}, Table 3; the RSAdapter rows are from that project's comparison table",
        (
            ("LLaVA-1.5 7B, untuned", (26.13, 54.45, 65.72, 59.00, 51.32, 50.66)),
            ("RSAdapter, question only", (61.03, 89.83, 89.55, 55.00, 73.85, 80.90)),
            ("RSVQA (Lobry 2020)", (67.01, 87.46, 81.50, 90.00, 81.49, 79.08)),
            ("Co-LLaVA 7B", (73.53, 91.44, 92.73, 98.00, 88.92, 86.75)),
            ("RS-LLaVA 7B", (74.38, 92.80, 91.33, 94.00, 88.13, 86.95)),
            ("RSAdapter", (75.07, 92.29, 92.10, 91.67, 87.78, 87.14)),
            ("GeoChat 7B", (None, 91.09, 90.33, 94.00, None, None)),
            ("SkySenseGPT 7B", (None, 91.07, 92.00, 95.00, None, None)),
        ),
        questions=10_004,
    ),
    Benchmark(
        "RSVQA-HR, test set 1",
        _HR_TYPES,
        f"{_CO_LLAVA}, Table 1",
        (
            ("LLaVA-1.5 7B, untuned", (43.34, 63.97, 64.69, 1.27, 43.32, 38.19)),
            ("RSVQA (Lobry 2020)", (68.63, 90.43, 88.19, 85.24, 83.12, 83.23)),
            ("MADNet", (70.02, 92.36, 91.87, 86.58, 85.21, 85.51)),
            ("Co-LLaVA 7B", (70.12, 92.56, 92.20, 85.49, 85.09, 85.55)),
        ),
    ),
    Benchmark(
        "RSVQA-HR, test set 2",
        _HR_TYPES,
        f"{_CO_LLAVA}, Table 2",
        (
            ("LLaVA-1.5 7B, untuned", (42.14, 68.15, 65.72, 0.64, 44.19, 39.64)),
            ("RSVQA (Lobry 2020)", (61.47, 86.26, 85.94, 76.33, 77.50, 78.23)),
            ("MADNet", (63.38, 89.69, 89.82, 80.58, 80.87, 81.51)),
            ("Co-LLaVA 7B", (63.51, 89.85, 90.73, 80.14, 81.06, 81.84)),
        ),
    ),
)


def benchmarks_with(types: Iterable[str]) -> list[Benchmark]:
    """Those whose question types are exactly these."""
    return [benchmark for benchmark in BENCHMARKS if set(benchmark.types) == set(types)]
