"""How scores are named and written, on a page or in a terminal."""

from typing import Any

from lookdown.evaluate.score.scoring import Place, score_at

_NAMES = {
    "ap50": "AP50",
    "average": "Average over types (AA)",
    "cider": "CIDEr",
    "comp": "Comparison",
    "f1": "F1",
    "macro_f1": "Macro F1",
    "mae": "Mean absolute error",
    "map": "mAP",
    "mean_iou": "Mean IoU",
    "meteor": "METEOR",
    "overall": "Overall accuracy (OA)",
    "present_accuracy": "Accuracy where present",
    "present_mae": "Mean error where present",
    "region_vqa": "Region VQA",
    "rouge_l": "ROUGE-L",
    "rural_urban": "Rural or urban",
    "spice": "SPICE",
    "vqa": "VQA",
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
}


def title(key: str) -> str:
    if key.endswith("_approximate"):
        return f"{title(key.removesuffix('_approximate'))} (approximate)"
    return _NAMES.get(key) or key[:1].upper() + key[1:].replace("_", " ")


def place_title(place: Place) -> str:
    match place:
        case ("by_task", task, metric):
            name = title(metric)
            return f"{title(task)}: {name.lower() if name[1:].islower() and metric != 'map' else name}"
        case ("without_counts", name):
            return f"{'OA' if name == 'overall' else 'AA'} without counts"
    return title(place[-1])


def number(value: float | None, signed: bool = False) -> str:
    if value is None:
        return "\N{EN DASH}"
    return f"{round(value, 1) + 0:{'+' if signed else ''},.1f}"


def span(ends: list[float] | None, signed: bool = False) -> str:
    return " to ".join(number(end, signed) for end in ends or ())


def headline_places(scores: dict[str, Any]) -> list[Place]:
    """The scores that sum a run up, each once."""
    if not scores["by_task"]:
        return [("by_type", name) for name in scores["by_type"]]
    has_overall = scores["overall"] is not None and len(scores["by_type"]) > 1
    overall: list[Place] = [("overall",), ("average",)] if has_overall else []
    variant: list[Place] = [("without_counts", key) for key in scores.get("without_counts", ())]
    tasks: list[Place] = [("by_task", task, metric) for task, metric in scores["headlines"].items()]
    if overall and len(tasks) == 1 and "count" not in scores["by_task"]:
        return overall + variant  # the task's accuracy is the overall score again
    if score_at(scores, ("by_task", "count", "mae")) is not None:
        tasks.append(("by_task", "count", "mae"))
    order = list(scores["headlines"])
    return overall + sorted(tasks, key=lambda place: order.index(place[1]))
