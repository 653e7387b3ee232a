"""Asks a specialist a dataset's questions in wordings that its training never used, and as they stand.

python benchmarks/train_rewording.py MODEL QUESTIONS
"""

import argparse
from collections import defaultdict
from statistics import fmean

from lookdown import Lookdown
from lookdown.datasets.load import load_questions
from lookdown.language.reading import read
from lookdown.language.rewording import form_of

UNSEEN = {
    "count": [
        "How many {0} do we have in this area?",
        "Give me a count of the visible {0}.",
        "What is the total of {0} here?",
        "Work out how many {0} we have.",
    ],
    "presence": [
        "Does this area have {0} or not?",
        "Is it possible to see {0}?",
        "Have any {0} been found here?",
        "Do you notice {0}?",
    ],
    ">": [
        "Do we have more {0} than we have {1}?",
        "Are {1} fewer in number than {0}?",
    ],
    "<": [
        "Does the area hold fewer {0} than {1}?",
        "Is the count of {1} above the count of {0}?",
    ],
    "==": [
        "Are there as many {0} as there are {1}?",
        "Is the count of {0} identical to the count of {1}?",
    ],
}


def reworded(text, number):
    reading = read(text)
    frames = UNSEEN.get(form_of(reading.query))
    return frames and frames[number % len(frames)].format(*reading.subjects)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("questions")
    arguments = parser.parse_args()

    data, by_image = load_questions(arguments.questions), defaultdict(list)
    for number, question in enumerate(data.questions):
        if other := reworded(question.plain, number):
            by_image[data.image_path(question)].append((question.plain, other, question.answer))
    engine, results = Lookdown(arguments.model, None), defaultdict(list)
    for image, rows in by_image.items():
        answers = iter(engine.ask(image, [text for row in rows for text in row[:2]]))
        for *_, truth in rows:
            for way, answer in zip(("as they stand", "reworded"), answers, strict=False):
                results[way].append((answer.answer == truth, answer.unsure, answer.answer == "unknown"))
    for way, marks in results.items():
        right, unsure, unknown = (100 * fmean(column) for column in zip(*marks, strict=True))
        sure = 100 * fmean(is_right for is_right, is_unsure, _ in marks if not is_unsure)
        print(
            f"{way:14} {len(marks):,} questions: {right:.1f}% right, {unsure:.1f}% unsure"
            f" ({unknown:.1f}% unknown), {sure:.1f}% of the sure ones right"
        )


if __name__ == "__main__":
    main()
