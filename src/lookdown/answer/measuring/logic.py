"""Not, and, or, comparisons and arithmetic. A doubt is passed on only where it can change the result."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from lookdown.answer.verdicts import UNKNOWN, CannotTell, Verdict
from lookdown.language.numbers import rounded

HOLDS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}
_OPERATIONS = {
    "minus": operator.sub,
    "difference": lambda a, b: abs(a - b),
    "times": operator.mul,
    "ratio": operator.truediv,
    "share": lambda a, b: min(100.0, 100 * a / b),
}


def truth(verdict: Verdict, value: bool) -> Verdict:
    text = "yes" if value else "no"
    return replace(
        verdict, text=text, value=value, unit=None, range=None, spread=(), counted=False, lower_bound=False
    )


def together(verdicts: Sequence[Verdict], text: str = "") -> Verdict:
    """All their evidence, with the confidence of the weakest."""
    confidences = [one.confidence for one in verdicts]
    return Verdict(
        text,
        None if None in confidences else min(one or 0.0 for one in confidences),
        " + ".join(dict.fromkeys(one.model for one in verdicts if one.model not in ("", "none"))) or "none",
        tuple(doubt for one in verdicts for doubt in one.doubts),
        tuple(remark for one in verdicts for remark in one.remarks),
        tuple(dict.fromkeys(found for one in verdicts for found in one.boxes)),
        error=next((one.error for one in verdicts if one.error), None),
        spread=tuple(doubt for one in verdicts for doubt in one.spread),
        masks=tuple(mask for one in verdicts for mask in one.masks),
    )


def negation(verdict: Verdict) -> Verdict:
    return (
        verdict
        if verdict.value is None
        else replace(truth(verdict, not verdict.value), opinions=(), raw=None)
    )


def junction(verdicts: Sequence[Verdict], settled_by: bool) -> Verdict:
    """'And' is settled by one no, and 'or' by one yes."""
    if settling := [one for one in verdicts if one.value is settled_by]:
        best = max(settling, key=lambda one: (not one.doubts, one.confidence or 0))
        return replace(best, boxes=together(settling).boxes, opinions=(), raw=None)
    if any(one.value is None for one in verdicts):
        return together(verdicts, UNKNOWN)
    return truth(together(verdicts), not settled_by)


def _ends(verdict: Verdict) -> tuple[float, float, float]:
    """The least that it may be, what it is, and the most."""
    if verdict.value is None:
        raise CannotTell(
            " ".join(verdict.doubts) or "There is more than one such thing: say which.", verdict.model
        )
    low, high = verdict.range or (verdict.value, verdict.value)
    return low, verdict.value, high


def comparison(left: Verdict, relation: str, right: Verdict) -> Verdict:
    (low, value, high), (least, other, most), both = _ends(left), _ends(right), together([left, right])
    holds = HOLDS[relation](round(value, 6), round(other, 6))
    if relation == "==" and isinstance(value, float):  # no measure is exact
        holds = abs(value - other) <= 0.02 * abs(other)
    overlap = low <= most and least <= high and (low, least) != (high, most)
    close = overlap and (relation == "==" or HOLDS[relation](low, most) != HOLDS[relation](high, least))
    verdict = truth(both, holds).doubted(*(both.spread or ("It is a close call.",)) * close)
    if verdict.confidence is not None:  # with doubtful counts, a toss-up
        verdict = replace(
            verdict, confidence=min(0.5 + 0.5 * verdict.confidence, 0.65 if verdict.doubts else 1)
        )
    return verdict


def arithmetic(operation: str, left: Verdict, right: Verdict) -> Verdict:
    first, second, work = _ends(left), _ends(right), _OPERATIONS[operation]
    divides = operation in ("ratio", "share")
    if divides and not second[1]:
        raise CannotTell("None were found to divide by.", right.model)
    value = work(first[1], second[1])
    results = [work(a, b) for a, b in product(first, second) if b or not divides]
    results += [0] * (operation == "difference" and first[0] <= second[2] and second[0] <= first[2])
    unit = "%" if operation == "share" else None if divides else left.unit or right.unit
    text = f"{rounded(value)}{'%' * (operation == 'share')}"
    return replace(together([left, right], text), value=value, unit=unit, range=(min(results), max(results)))


def best_of(names: Sequence[str], options: Sequence[Verdict], pick: str) -> Verdict:
    whole = replace(together(options), spread=())
    if pick == "true":
        chosen = [name for name, option in zip(names, options, strict=True) if _ends(option)[1]]
        return replace(whole, text=" and ".join(chosen) or "neither")
    values = [_ends(option)[1] for option in options]
    best = values.index((max if pick == "most" else min)(values))
    others = [one for at, one in enumerate(options) if at != best]
    doubts = (doubt for one in others for doubt in comparison(options[best], "==", one).doubts)
    tied = [name for name, value in zip(names, values, strict=True) if value == values[best]]
    return replace(whole, text="neither" if len(tied) == len(names) else " and ".join(tied)).doubted(*doubts)
