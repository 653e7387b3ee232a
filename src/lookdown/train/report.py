"""A model folder's card and its page with the training curve."""

import re
from typing import Any

from markupsafe import Markup

from lookdown.reporting import plots
from lookdown.reporting.page import render_page
from lookdown.train.engine.history import History
from lookdown.train.settings import Settings, option

_USES = {
    "--segmenter": "lookdown segment IMAGE --segmenter THIS_FOLDER",
    "--detector": "lookdown detect IMAGE --detector THIS_FOLDER",
    "--model": 'lookdown ask IMAGE "A question like those it was trained on?" --model THIS_FOLDER',
}
LIMITS = (
    "These figures come from the validation data, which also chose the checkpoint and fitted its confidence,"
    " so they flatter it. Score it on other images with lookdown eval. Expect worse on pictures from another"
    " sensor, height or season than it was trained on."
)


def _facts(description: dict[str, Any], history: History) -> dict[str, str]:
    training, model, usual = description["training"], description["model"], Settings()
    chosen = [
        option(name) + ("" if value is True else f" {value}")
        for name, value in training["settings"].items()
        if value != getattr(usual, name)
    ]
    state = "" if history.finished else " so far; the same command goes on with it"
    facts = {
        "Recipe": " ".join([description["lookdown_recipe"], *chosen]),
        "Base": training["base"],
        "Data": f"{training['data']}: {training['summary']}",
        "Trained": training["parameters"],
        "Run": f"{history.position.step:,} steps in {history.seconds / 60:.1f} minutes{state}",
        "Kept": f"step {history.best.step:,}, with validation {training['metric']} {history.best.score:.1f}",
    }
    if sizes := model.get("object_sizes"):
        facts["Object sizes"] = ", ".join(f"{label} {side:.0f} px" for label, side in sizes.items())
    if resolution := model.get("ground_resolution"):
        facts["Ground resolution"] = f"{resolution:.3g} m a pixel"
    if answers := model.get("answers"):
        facts["Answers"] = "; ".join(answers[:30]) + ("; ..." if answers[30:] else "")
    return facts


def _table(history: History) -> list[list[str]]:
    figures = history.best.figures
    columns = list(dict.fromkeys(column for row in figures.values() for column in row))
    rows = [[name, *(f"{row[c]:,g}" if c in row else "" for c in columns)] for name, row in figures.items()]
    return [["", *columns], *rows]


def model_card(description: dict[str, Any], history: History) -> str:
    training = description["training"]
    header, *rows = ([_inert(cell) for cell in row] for row in _table(history))
    table = [f"| {' | '.join(row)} |" for row in (header, ["---", *["--:"] * len(header[1:])], *rows)]
    facts = [f"- **{name}:** {_inert(text)}" for name, text in _facts(description, history).items()]
    parts = [
        f"---\nlibrary_name: lookdown\ntags: [remote-sensing, {description['lookdown_recipe']}]\n---",
        f"# A Lookdown {description['lookdown_recipe']}",
        f"Format version {description['format_version']}, from Lookdown {training['lookdown_version']}.",
        f"    {_USES[training['role']]}",
        "\n".join(facts),
        "## Validation",
        "\n".join(table),
        *map(_inert, history.best.notes),
        LIMITS,
        "The licences of the base model and of the training data apply to this model.",
    ]
    return "\n\n".join(parts) + "\n"


def _inert(text: str) -> str:
    """Users' labels stay text in Markdown."""
    return re.sub(r"([\\`*<>\[\]|])", r"\\\1", " ".join(text.split()))


def report_page(description: dict[str, Any], history: History) -> str:
    return render_page(
        "lookdown.train",
        "train.html",
        recipe=description["lookdown_recipe"],
        metric=description["training"]["metric"],
        history=history,
        facts=_facts(description, history),
        table=_table(history),
        limits=LIMITS,
        curves=_curves(history, description["training"]["metric"]),
    )


def _curves(history: History, metric: str) -> Markup:
    with plots.figure(9, 3) as figure:
        losses, scores = figure.subplots(1, 2, sharex=True)
        losses.plot(
            [(n + 1) * history.steps_a_loss for n in range(len(history.losses))], history.losses, lw=1
        )
        # The first few losses would flatten the rest.
        settled = history.losses[len(history.losses) // 50 :]
        losses.set(title="Training loss", xlabel="step", ylim=(0, 1.1 * max(settled) + 1e-6))
        scores.plot([one.step for one in history.scores], [one.score for one in history.scores], marker="o")
        scores.plot(history.best.step, history.best.score, "o", markersize=11, fillstyle="none", label="kept")
        scores.set(title=f"Validation {metric}", xlabel="step")
        scores.legend(loc="lower right")
        return plots.inline(figure, f"Training loss and validation {metric} by step")
