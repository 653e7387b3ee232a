"""Times tiled detection beside SAHI with the same detector, and scores both on people and cars.

python benchmarks/detect_speed.py LABELLED_FOLDER
"""

import argparse
import time
from collections import defaultdict
from statistics import fmean

from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from transformers import AutoImageProcessor

from lookdown import Box, Detection, Lookdown
from lookdown.core.boxes import corners
from lookdown.datasets.load import load_annotations
from lookdown.evaluate.metrics.detection import ImageBoxes, ap50, in_ignored
from lookdown.models.loading import EVERYDAY_DETECTOR

MIN_SCORE, SLICE = 0.05, 640
SCORED_AS = {"pedestrian": "person", "person": "person", "human": "person", "car": "car", "van": "car"}


def sahi(name, min_score):
    model = AutoDetectionModel.from_pretrained(
        "huggingface", model_path=name, confidence_threshold=min_score, device="cpu"
    )
    # The input size that Lookdown uses. By default every slice would be enlarged to 800 px, which is slower.
    model.set_model(
        model.model, AutoImageProcessor.from_pretrained(name, size={"max_height": SLICE, "max_width": SLICE})
    )

    def run(image):
        result = get_sliced_prediction(image, model, SLICE, SLICE, verbose=0)
        return [
            Detection(Box(*p.bbox.to_xyxy()), p.category.name, p.score.value)
            for p in result.object_prediction_list
        ]

    return run


def lookdown(name, precision):
    engine = Lookdown(None, name, precision=precision)
    return lambda image: engine.detect(image, min_score=MIN_SCORE).boxes


def count_errors(image, threshold):
    """For each class present, leaving out boxes that lie mostly in an ignored region."""
    found = [one for one in image.found if one.score >= threshold]
    ignored = in_ignored(corners([one.box for one in found]), image.ignored)
    counted = [one.label for one, left_out in zip(found, ignored, strict=True) if not left_out]
    truths = [label for label, _ in image.truths]
    return [abs(counted.count(label) - truths.count(label)) for label in set(truths)]


def main(folder, name):
    annotations, threshold = load_annotations(folder), Lookdown(None, name).detector.threshold
    contenders = {
        # SAHI merges weak boxes into strong ones, so each of its scores is best at another setting.
        f"SAHI, boxes from {MIN_SCORE}": sahi(name, MIN_SCORE),
        f"SAHI, boxes from {threshold}": sahi(name, threshold),
        "Lookdown, float32": lookdown(name, "float32"),
        "Lookdown, default": lookdown(name, None),
    }
    times, results = defaultdict(list), defaultdict(list)
    for run in contenders.values():
        run(annotations[-1].image)  # warm-up
    for annotation in annotations:
        truths = [(SCORED_AS[o.label], o.box) for o in annotation.objects if o.label in SCORED_AS]
        for label, run in contenders.items():
            start = time.perf_counter()
            found = run(annotation.image)
            times[label].append(time.perf_counter() - start)
            results[label].append(ImageBoxes(found, truths, annotation.ignored))
    for label, images in results.items():
        scores = ", ".join(f"{kind} {100 * value:.1f}" for kind, value in ap50(images).items())
        error = fmean(error for image in images for error in count_errors(image, threshold))
        ratio = fmean(times[label]) / fmean(times["Lookdown, default"])
        speed = f"{fmean(times[label]):.2f} s an image ({ratio:.1f}x)"
        print(f"{label:24} {speed}  AP50 {scores}  count error {error:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--detector", default=EVERYDAY_DETECTOR)
    args = parser.parse_args()
    main(args.folder, args.detector)
