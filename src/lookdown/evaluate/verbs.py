"""eval, compare and gap, as Python calls."""

import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from lookdown.cluster import Cluster
from lookdown.core.errors import LookdownError
from lookdown.core.files import Inputs, as_paths, write_text
from lookdown.core.locking import only_writer
from lookdown.core.progress import Progress, quiet
from lookdown.datasets.annotations import SPLITS
from lookdown.datasets.load import load_questions
from lookdown.evaluate.dialects import dialect_named
from lookdown.evaluate.predict.participants import Participants, Regions, connected
from lookdown.evaluate.predict.run_pictures import RunPictures
from lookdown.evaluate.predictions import MISSING, Prediction, read_predictions
from lookdown.evaluate.reports import comparison, pages
from lookdown.evaluate.reports.gallery import mistakes
from lookdown.evaluate.reports.run_report import render_report
from lookdown.evaluate.runs import (
    FORMAT_VERSION,
    REPORT,
    RESAMPLES,
    SCORES,
    Run,
    earlier_policy,
    files_of,
    write_json,
)
from lookdown.evaluate.score.blind_baseline import Training, training_beside
from lookdown.evaluate.score.question_sample import QuestionSample
from lookdown.evaluate.score.scoring import for_json, score
from lookdown.imagery import list_pictures
from lookdown.models.protocols import Detector, Model, Segmenter

DEFAULT_ENCODER = "facebook/dinov2-small"


def eval(
    data: str | Path,
    output: str | Path,
    *,
    model: str | Path | Model | None = None,
    detector: str | Path | Detector | None = None,
    segmenter: str | Path | Segmenter | None = None,
    partner: str | Path | Model | None = None,
    policy: str | None = None,
    predictions: str | Path | None = None,
    split: str | None = None,
    train: str | Path | None = None,
    limit: int | None = None,
    seed: int = 0,
    blind: bool = False,
    dialect: str | None = None,
    source_box_scale: str | None = None,
    regions: Regions | None = None,
    name: str | None = None,
    concurrency: int = 8,
    timeout: float = 120,
    ray: str | None = None,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Score a model, or a file of `predictions`, on `data`. Returns what it writes to scores.json.

    A run that was stopped goes on where it was. `concurrency` and `timeout` are for a model at a URL.
    `ray` is the address of a cluster to spread the images over. A `segmenter` is scored alone, on masks.
    """
    if segmenter is not None:
        if model or detector or partner or predictions or blind or ray:
            raise LookdownError(
                "--segmenter is scored alone, on masks; drop the other models, --blind and --ray"
            )
        _require_positive(limit=limit)
        return _eval_cover(Path(data), Path(output), segmenter, split, limit, seed, progress)
    if predictions is not None and (model or detector or partner or policy or blind or regions):
        raise LookdownError("--predictions are scored as they are; drop the models, --blind and --regions")
    if predictions is not None and ray is not None:
        raise LookdownError("--predictions are scored in one process; drop --ray")
    _require_positive(limit=limit, concurrency=concurrency, timeout=timeout)
    dialect = dialect and dialect_named(dialect).name
    sheet = QuestionSample(load_questions(data, split), limit, seed, source_box_scale)
    train = train or training_beside(Path(data), sheet.data.split)
    training = Training(Path(train)) if train else None
    with ExitStack() as stack:
        if predictions is None:
            policy = policy or (earlier_policy(Path(output)) if partner else None)
            chosen = {"blind": blind, "regions": regions, "dialect": dialect, "policy": policy}
            line_up = partial(_lined_up, model, detector, partner, concurrency, timeout, **chosen)
            participants = stack.enter_context(line_up())
            cluster = None if ray is None else stack.enter_context(Cluster(ray))
            stack.enter_context(only_writer(Path(output)))
            run, default_name, settings = Run(Path(output)), participants.name, participants.settings
            answers, notes = _predict(run, sheet, participants, progress, cluster, line_up), list[str]()
        else:
            answers, notes = _read_answers(Path(predictions), sheet, dialect)
            stack.enter_context(only_writer(Path(output)))
            run, default_name, settings = Run(Path(output)), str(predictions), {"dialect": dialect}
            run.adopt(Path(predictions), sheet.data_fingerprint, answers.values())
        about = {
            "name": name or default_name,
            "named": bool(name),
            "settings": {key: value for key, value in settings.items() if value is not None},
            "data": str(data),
            "split": sheet.data.split,
            "dataset": sheet.data_fingerprint,
            "sample": sheet.fingerprint,
            "sampled_from": len(sheet.data.questions) if sheet.is_sample else None,
            "seed": seed,
            "train": training and training.name,
        }
        return _score_and_report(
            run, sheet, answers, training, about, _unread_notes(sheet.data.left_out) + notes
        )


def _eval_cover(
    data: Path,
    output: Path,
    segmenter: Any,
    split: str | None,
    limit: int | None,
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    from lookdown.answer.engine import Lookdown
    from lookdown.datasets.cover_labels import cover_annotations
    from lookdown.evaluate.cover_scores import score_cover

    by_split = cover_annotations(data)
    if (split := split or max(by_split, key=("", *SPLITS).index)) not in by_split:
        raise LookdownError(f"{data}: there are no {split} images with masks or polygons")
    scored = random.Random(seed).sample(
        by_split[split], min(limit or len(by_split[split]), len(by_split[split]))
    )
    destination = pages.Destination(output, "scores", Inputs(one.image for one in scored), False)
    engine = Lookdown(None, None, segmenter=segmenter)
    assert engine.segmenter
    about = {
        "format_version": FORMAT_VERSION,
        "segmenter": engine.segmenter.name,
        "data": str(data),
        "split": split,
    }
    scores = for_json(about | score_cover(engine, scored, by_split.get("train", ()), progress))
    destination.write(pages.render("cover.html", **scores), scores)
    return scores


def _unread_notes(unread: list[str]) -> list[str]:
    return (
        [f"Records of the data that are in no score: {len(unread):,}, such as {unread[0]}"] if unread else []
    )


@contextmanager
def _lined_up(
    model: Any, detector: Any, partner: Any, concurrency: int, timeout: float, **chosen: Any
) -> Iterator[Participants]:
    with connected(model, concurrency, timeout) as first, connected(partner, concurrency, timeout) as second:
        yield Participants.of(first, detector, second, **chosen)


def _predict(
    run: Run,
    sheet: QuestionSample,
    participants: Participants,
    progress: Progress,
    cluster: Cluster | None,
    line_up: Callable[[], AbstractContextManager[Participants]],
) -> dict[str, Prediction]:
    from lookdown.evaluate.predict.predicting import in_this_process, on_workers, predict

    pictures = RunPictures(sheet, run.log, participants.blind)
    data = {"questions": sheet.data_fingerprint, "images": str(sheet.data.folder.resolve())}
    answers = run.resume(data | participants.identity, pictures.still_valid)
    answering = partial(on_workers, cluster, line_up) if cluster else partial(in_this_process, participants)
    with run.saving(answers) as save:
        predict(sheet, answering, answers.keys(), lambda new: save(pictures.marked(new)), progress)
    return answers


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value > 0:
            raise LookdownError(f"--{name} must be more than 0, not {value}")


def _read_answers(
    path: Path, sheet: QuestionSample, dialect: str | None
) -> tuple[dict[str, Prediction], list[str]]:
    answers = read_predictions(path)
    if not answers:
        raise LookdownError(f"{path}: holds no predictions")
    unknown = answers.keys() - (str(question.question_id) for question in sheet.data.questions)
    if len(unknown) == len(answers):
        ours, theirs = sheet.questions[0].question_id, next(iter(answers))
        raise LookdownError(f"{path}: no question_id is the data's; it has {theirs}, the data has {ours}")
    for answer in answers.values() if dialect else ():
        answer.dialect = str(dialect)
    if not unknown:
        return answers, []
    return answers, [
        f"Predictions for questions that the data lacks: {len(unknown):,}, such as {min(unknown)}."
    ]


def _score_and_report(
    run: Run,
    sheet: QuestionSample,
    answers: dict[str, Prediction],
    training: Training | None,
    about: dict[str, Any],
    notes: list[str],
) -> dict[str, Any]:
    aligned = [answers.get(str(question.question_id), MISSING) for question in sheet.questions]
    scored = score(sheet, aligned, training)
    version = {"format_version": FORMAT_VERSION}
    scores = version | scored.scores | {"run": about, "notes": notes + scored.scores["notes"]}
    write_json(run.folder / RESAMPLES, version | scored.resamples, indent=None)
    write_json(run.folder / SCORES, scores)
    write_text(run.folder / REPORT, render_report(scores, mistakes(sheet, aligned, scored.credit)))
    return scores


def compare(
    runs: Iterable[str | Path | Iterable[str | Path]],
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Put runs side by side, and write a page if there is an `output`. The first run is the baseline.

    A list in place of a run holds the seeds of one model.
    """
    groups = [as_paths(one) for one in ([runs] if isinstance(runs, str | Path) else runs)]
    inputs = files_of(run for group in groups for run in group)
    destination = None if output is None else pages.Destination(Path(output), "compare", inputs, overwrite)
    figures = comparison.compare_runs(groups)
    if destination:
        destination.write(comparison.render_comparison(figures), figures)
    return figures


def gap(
    folders: Iterable[str | Path],
    output: str | Path | None = None,
    *,
    encoder: str | Path = DEFAULT_ENCODER,
    samples: int = 1000,
    repeats: int = 20,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Measure how far folders of images lie from each other, and write a page if there is an `output`."""
    from lookdown.evaluate import domain_gap

    paths = list({path.resolve(): path for path in as_paths(folders)}.values())
    if len(paths) < 2:
        raise LookdownError("a gap lies between two or more different folders")
    if samples < 2 or repeats < 1 or not 0 <= seed < 2**32:
        raise LookdownError("--samples must be at least 2, --repeats at least 1, and --seed from 0 to 2^32")
    inputs = Inputs(picture for path in paths for picture in list_pictures(path))
    destination = None if output is None else pages.Destination(Path(output), "gap", inputs, overwrite)
    sets = [domain_gap.ImageSet.listed(path, seed) for path in paths]

    from lookdown.models.runtime.image_encoder import ImageEncoder

    network = ImageEncoder(str(encoder))
    network.speed_up()
    pool = domain_gap.pool_size(sets, samples, repeats)
    for one in sets:
        one.encode(network, pool, progress)
    figures = {"format_version": FORMAT_VERSION, "encoder": network.name}
    figures = for_json(figures | domain_gap.measure(sets, repeats, seed))
    if destination:
        destination.write(domain_gap.render_gap(figures, sets, seed), figures)
    return figures
