"""Caption metrics from pycocoevalcap, times 100 as the papers print them."""

import shutil
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.spice import get_stanford_models as spice_files
from pycocoevalcap.spice.spice import Spice
from pycocoevalcap.tokenizer import ptbtokenizer

from lookdown.evaluate.metrics.resampling import Floats, Indices, Statistic
from lookdown.evaluate.metrics.treebank import treebank_tokens

Corpus = dict[int, list[str]]
NO_JAVA = "Java is not installed"


class CannotRunError(Exception):
    """Says why a metric has no value."""


def has_java() -> bool:
    # macOS has a `java` that only offers to install Java.
    java = shutil.which("java")
    return bool(java) and subprocess.run(["java", "-version"], capture_output=True).returncode == 0


def stanford_tokens(texts: Sequence[str]) -> list[str]:
    # The library's wrapper writes into its own folder, and loses its place at a carriage return.
    jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
    lines = subprocess.run(
        ["java", "-cp", jar, "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"],
        input="".join(" ".join(text.split()) + "\n" for text in texts),
        capture_output=True,
        check=True,
        encoding="utf-8",
        errors="replace",
    ).stdout.split("\n")[:-1]
    dropped = set(ptbtokenizer.PUNCTUATIONS)
    return [
        " ".join(word for word in line.rstrip().split(" ") if word not in dropped)
        for _, line in zip(texts, lines, strict=True)
    ]


class CaptionTools:
    """Tokenises and runs the Java metrics. METEOR takes seconds to start, so tasks share one."""

    @cached_property
    def java(self) -> bool:
        return has_java()

    def corpora(
        self, references: Sequence[Sequence[str]], replies: Sequence[str]
    ) -> tuple[Corpus, Corpus, int]:
        """With the number of texts that may be split otherwise than pycocoevalcap splits them."""
        texts = [*(text for group in references for text in group), *replies]
        split = (
            [(one, True) for one in stanford_tokens(texts)]
            if self.java
            else list(map(treebank_tokens, texts))
        )
        tokens = (one for one, _ in split)
        truths = {n: [next(tokens) for _ in group] for n, group in enumerate(references)}
        return truths, {n: [next(tokens)] for n in range(len(replies))}, sum(not exact for _, exact in split)

    @cached_property
    def _meteor(self) -> Any:
        return Meteor()

    def meteor(self, truths: Corpus, replies: Corpus) -> float:
        if not self.java:
            raise CannotRunError(NO_JAVA)
        try:
            return 100 * self._meteor.compute_score(truths, replies)[0]
        except (OSError, ValueError):
            self._meteor.lock.release()  # or its destructor waits for ever
            del self._meteor
            raise CannotRunError("its Java program stopped; it needs 2 GB of memory") from None

    def spice(self, truths: Corpus, replies: Corpus) -> float:
        if not self.java:
            raise CannotRunError(NO_JAVA)
        if not Path(spice_files.SPICEDIR, spice_files.SPICELIB, f"{spice_files.JAR}.jar").exists():
            raise CannotRunError(
                "Stanford CoreNLP is not installed; run python -m pycocoevalcap.spice.get_stanford_models"
            )
        try:
            return 100 * float(Spice().compute_score(truths, replies)[0])
        except (OSError, subprocess.CalledProcessError):
            raise CannotRunError(
                "its Java program stopped; it needs Java 8 to 14 and 8 GB of memory"
            ) from None


def bleu_counts(truths: Corpus, replies: Corpus) -> Floats:
    """A row a caption: its length, the closest reference's, and its 1- to 4-grams given and right."""
    cooked = (cook_test(replies[n][0], cook_refs(truths[n]), eff="closest") for n in truths)
    return np.array(
        [[c["testlen"], c["reflen"], *c["guess"], *c["correct"]] for c in cooked], dtype=np.float64
    )


def bleu(images: Indices, counts: Floats, order: int) -> Statistic:
    """Corpus BLEU, with the library's smoothing terms."""

    def statistic(weights: Floats) -> float:
        total = weights[images] @ counts
        if not total[1]:
            return float("nan")
        precisions = (total[6 : 6 + order] + 1e-15) / (total[2 : 2 + order] + 1e-9)
        brevity = np.exp(min(0, 1 - total[1] / (total[0] + 1e-15)))
        return float(100 * brevity * precisions.prod() ** (1 / order))

    return statistic


def rouge_l(truths: Corpus, replies: Corpus) -> Floats:
    return Rouge().compute_score(truths, replies)[1]


def cider(truths: Corpus, replies: Corpus) -> Floats:
    """Of each caption, with word weights from the whole corpus."""
    if len({tuple(sorted(group)) for group in truths.values()}) < 2:
        raise CannotRunError("CIDEr needs a corpus: two or more images with different captions")
    return Cider().compute_score(truths, replies)[1]
