"""How many of the public sets' questions are read with no word left over, and how quickly.

    python benchmarks/reading_coverage.py DATA

DATA holds the folders rsvqa-lr, rsvqa-hr, floodnet-vqa and ucmerced.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from lookdown.language.reading import read


def questions(data):
    def lines(pattern):
        rows = (line for path in sorted(data.glob(pattern)) for line in path.read_text("utf-8").splitlines())
        return [json.loads(line)["question"] for line in rows]

    official = (json.loads(path.read_text())["questions"] for path in data.glob("rsvqa-hr/*_questions.json"))
    floodnet = json.loads((data / "floodnet-vqa" / "Question.json").read_text())
    return {
        "RSVQA-LR": lines("rsvqa-lr/*.jsonl"),
        "RSVQA-HR": [row["question"] for rows in official for row in rows if "question" in row],
        "FloodNet": [row["Question"] for row in floodnet.values()],
        "UC Merced": lines("ucmerced/*-vqa.jsonl"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for name, texts in questions(parser.parse_args().data).items():
        distinct, start = set(texts), time.perf_counter()
        readings = {text: read.__wrapped__(text) for text in distinct}
        each = (time.perf_counter() - start) / len(distinct)
        whole = sum(not readings[text].left_over for text in texts) / len(texts)
        kinds = Counter(type(readings[text].query).__name__ for text in texts)
        print(
            f"{name}: {len(texts):,} questions, {whole:.2%} whole, {each * 1000:.2f} ms each; {dict(kinds)}"
        )


if __name__ == "__main__":
    main()
