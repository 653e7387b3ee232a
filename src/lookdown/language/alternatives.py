import re

_INNERMOST = re.compile(r"\(([^()]*)\)")


def expanded(pattern: str) -> list[str]:
    """'(the|) (car|van)|bus' is 'the car', 'the van', 'car', 'van' and 'bus'."""
    return list(dict.fromkeys(" ".join(text.split()) for one in _split(pattern) for text in _choices(one)))


def _split(pattern: str) -> list[str]:
    parts, depth = [""], 0
    for piece in pattern.split("|"):
        parts[-1] += f"|{piece}" if depth else piece
        depth += piece.count("(") - piece.count(")")
        parts += [] if depth else [""]
    return parts[:-1]


def _choices(text: str) -> list[str]:
    if not (found := _INNERMOST.search(text)):
        return [text]
    before, after = text[: found.start()], text[found.end() :]
    return [one for choice in found[1].split("|") for one in _choices(before + choice + after)]
