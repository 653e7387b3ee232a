"""Instruction tuning. Its defaults are those of Co-LLaVA; its tasks and their sampling are UAVBench's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
import transformers as hf
from PIL import Image, ImageOps
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import AdamW, Optimizer

from lookdown.answer import calibration
from lookdown.core.errors import LookdownError
from lookdown.core.notation import BOX_PATTERN, rescale_boxes
from lookdown.core.prompts import Prompt, Reply
from lookdown.core.questions import Question
from lookdown.datasets.blind import BlindGuess
from lookdown.datasets.tasks import SHORT_KINDS, TASKS
from lookdown.imagery import picture_size
from lookdown.language.replies import spelling
from lookdown.models.general import fusion
from lookdown.models.general.lora import Learnt, TunedConfig, TunedNetwork
from lookdown.models.general.tuned import TunedModel, log_odds, worded, words_of
from lookdown.models.runtime import kernels
from lookdown.models.runtime.mixed_precision import mixed_precision, product_precision, speed_up_frozen
from lookdown.models.runtime.pretrained import fetch
from lookdown.train.data import questions
from lookdown.train.data.encoder_cache import remember_outputs
from lookdown.train.data.sampling import Sampler
from lookdown.train.data.splits import fingerprint
from lookdown.train.engine.recipe import Recipe, TrainingJob, Validation, halves_of
from lookdown.train.recipes.answer_logits import packed_logits, plain_logits

DEFAULT_BASE = "HuggingFaceTB/SmolVLM-256M-Instruct"
RANK, ALPHA, LEARNING_RATE = 64, 16, 1e-4
BATCH, PER_IMAGE, EPOCHS = 32, 16, 5
LONGEST = 4000
"""Characters in a question with its answer."""
_PACK = 2000
"""Characters in one pass."""
_FULL_WEIGHT = 12
"""Tokens. A longer answer weighs no more than one this long, or lists of boxes would drown out all else."""
_VALIDATED_IMAGES, _VALIDATED_A_MINUTE = 100, 2


@dataclass(frozen=True)
class Part:
    questions: list[Question]
    mirrored: bool
    step_size: int


class LoraRecipe(Recipe):
    metric, role = "accuracy", "--model"
    options = frozenset(
        {"balance", "side", "per_image", "rank", "alpha", "fusion", "identifiers", "level", "checkpointing"}
    )
    network: TunedNetwork
    config: TunedConfig

    def __init__(self, job: TrainingJob) -> None:
        super().__init__(job)
        settings = job.settings
        splits = questions.question_splits(
            job, [n for n, t in TASKS.items() if settings.level in (None, t.level)]
        )
        self.fingerprint = fingerprint([*splits.train, *splits.val])
        scale = _box_scale(splits.train)
        self.train = [_in_scale(one, scale) for one in splits.train if _length(one) <= LONGEST]
        val = [_in_scale(one, scale) for one in splits.val if _length(one) <= LONGEST]
        if not (self.train and val):
            raise LookdownError(f"{job.data}: every question with its answer is over {LONGEST:,} characters")
        if left_out := len(splits.train) - len(self.train):
            job.watcher.say(
                f"Left out for having over {LONGEST:,} characters: {left_out:,} training questions."
            )
        affordable = max(8, round(_VALIDATED_A_MINUTE * (settings.minutes or _VALIDATED_IMAGES)))
        self.val = questions.sample_by_image(job, val, min(_VALIDATED_IMAGES, affordable))
        self.summary, self._blind = questions.summary(self.train, self.val), BlindGuess(self.train)

        self.base = settings.base or DEFAULT_BASE
        self.config = self._configured(scale)
        self.network = TunedNetwork(self.config, job.hardware, product_precision(job.hardware))
        self._general = self.network.general
        # Questions that depend on direction are grouped apart, so that the others can be mirrored.
        grouped = [msgspec.structs.replace(one, image=f"{_may_flip(one)} {one.image}") for one in self.train]
        self._sampler = Sampler(
            grouped,
            settings.batch or BATCH,
            settings.per_image or PER_IMAGE,
            settings.balance or len(self.config.tasks) > 1,
            lambda epoch: job.random(5, epoch),
        )
        self.enough_steps = EPOCHS * self._sampler.steps_an_epoch

    def _configured(self, box_scale: str) -> TunedConfig:
        settings, side = self.job.settings, self.job.settings.side
        if settings.fusion and not side:
            side = fusion.papers_side(fetch(hf.AutoConfig.from_pretrained, self.base))
        identifiers = {name: task.identifier for name, task in TASKS.items() if settings.identifiers}
        rank, alpha = settings.rank or RANK, settings.alpha or ALPHA
        return TunedConfig(
            self.base, rank, alpha, side, settings.fusion, identifiers, box_scale, _learnt(self.train)
        )

    def prepare(self) -> None:
        model, hardware, chosen = (self._general.model, self.job.hardware, self.job.settings.checkpointing)
        if not self.network.is_small if chosen is None else chosen:
            model.activation_checkpointing_enable()
            model.disable_input_require_grads()  # it would keep the image encoder's activations too
        if self._general.packable:
            if kernels.available(hardware):
                kernels.pack_linears(self.network.tower, product_precision(hardware))
                kernels.use_own_attention(model.config.vision_config)
                kernels.use_own_attention(model.config.text_config)
            speed_up_frozen(model, hardware, training=True)
        if self.network.tower is not model:
            remember_outputs(self.network.tower)
        questions.check_pictures(self.job, [self.train, *self.val], self._general.input_side)

    def optimizer(self) -> Optimizer:
        rate = self.job.settings.learning_rate or LEARNING_RATE
        trained = [(name, weight) for name, weight in self.network.named_parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [weight for name, weight in trained if "lora_" in name]},
            # Every one of its many inputs moves it, where a LoRA has few and is scaled down.
            {"params": [weight for name, weight in trained if "lora_" not in name], "lr": rate / 50},
        ]
        return AdamW([group for group in groups if group["params"]], rate, weight_decay=0, fused=True)

    def batch(self, step: int) -> list[Part]:
        random, parts = self.job.random(4, step), []
        groups = [[self.train[number] for number in group] for group in self._sampler.groups(step)]
        for group in groups:
            mirrored = random.random() < 0.5 and all(map(_may_flip, group))
            parts += [Part(pack, mirrored, sum(map(len, groups))) for pack in self._packs(group)]
        return parts

    def halves(self, part: Part) -> list[Part]:
        return [replace(part, questions=half) for half in halves_of(part.questions)]

    def loss(self, part: Part) -> Tensor:
        image = self._view(part.questions)
        image = ImageOps.mirror(image) if part.mirrored else image
        logits, targets, lengths = self._predicted(image, part.questions)
        weights = [min(1, _FULL_WEIGHT / length) for length in lengths for _ in range(length)]
        losses = cross_entropy(logits.float(), targets, reduction="none")
        return (losses * losses.new_tensor(weights)).sum() / part.step_size

    def validate(self) -> Validation:
        """Short answers are written and marked. Long ones are marked token by token, which is far quicker."""
        self._general.use_packing()  # anew, since what it cached came from other weights
        model = TunedModel("", self.config, self._general)
        asked, replies, next_tokens = list[Question](), [], defaultdict(list)
        for group in self.job.each("Validating", self.val):
            image, short = self._view(group), [one for one in group if _is_short(one.task)]
            with mixed_precision(self.job.hardware):
                replies += model.answer(image, [Prompt(q.question, q.choices, task=q.task) for q in short])
            asked += short
            for pack in self._packs([one for one in group if not _is_short(one.task)]):
                logits, targets, lengths = self._predicted(image, pack)
                for one, right in zip(pack, (logits.argmax(1) == targets).split(lengths), strict=True):
                    next_tokens[one.task].append(100 * right.float().mean().item())
        rows = {
            f"{task}, by token": {"questions": len(shares), "accuracy": round(np.mean(shares).item(), 1)}
            for task, shares in next_tokens.items()
        }
        result = self._marked(asked, replies) if asked else Validation(0, {}, [])
        total = result.score * len(asked) + sum(map(sum, next_tokens.values()))
        return replace(result, score=total / sum(map(len, self.val)), figures=result.figures | rows)

    def _marked(self, asked: list[Question], replies: list[Reply]) -> Validation:
        odds = np.array([log_odds(reply.confidence or 0) for reply in replies])
        if not np.isfinite(odds).all():
            raise FloatingPointError
        right = np.array(
            [spelling(r.text) == spelling(q.answer) for q, r in zip(asked, replies, strict=True)]
        )
        line = calibration.fit_line(odds, right)
        chances = expit(line[0] * odds + line[1])
        sure_from = calibration.sure_from(chances, right, [one.image for one in asked])
        self.network.confidence_line.copy_(torch.tensor(line))
        self.network.sure_from.fill_(sure_from)
        records = map(questions.prediction, asked, (reply.text for reply in replies), chances.tolist())
        return questions.marked(asked, right, chances >= sure_from, self._blind, records)

    def _predicted(self, image: Image.Image, pack: Sequence[Question]) -> tuple[Tensor, Tensor, list[int]]:
        """The logits for every token of the answers, those tokens, and how many each answer has."""
        general = self._general
        prompts = [Prompt(worded(self.config, one.question, one.task)) for one in pack]
        replies = [general.whole_reply(one.answer) for one in pack]
        with mixed_precision(self.job.hardware):
            if general.packable:
                logits = packed_logits(general, image, prompts, replies)
            else:
                logits = plain_logits(general, image, prompts[0], replies[0])
        targets = torch.tensor([token for reply in replies for token in reply], device=logits.device)
        return logits, targets, list(map(len, replies))

    def _packs(self, group: Sequence[Question]) -> Iterator[list[Question]]:
        pack: list[Question] = []
        for one in sorted(group, key=lambda one: (one.task, one.question)):  # alike beginnings are shared
            if pack and (not self._general.packable or sum(map(_length, [*pack, one])) > _PACK):
                yield pack
                pack = []
            pack.append(one)
        if pack:
            yield pack

    def _view(self, group: Sequence[Question]) -> Image.Image:
        return questions.read_view(group[0].image, self._general.input_side)


def _length(question: Question) -> int:
    return len(question.question) + len(question.answer)


def _is_short(task: str) -> bool:
    return TASKS[task].reply in SHORT_KINDS


def _may_flip(question: Question) -> bool:
    return questions.may_flip(question) and not BOX_PATTERN.search(question.question + question.answer)


def _box_scale(train: Sequence[Question]) -> str:
    """One for all, and never pixels: the model is not told how large a picture was."""
    scales = {one.box_scale for one in train if one.box_scale}
    return "" if not scales else "hundredths" if scales == {"hundredths"} else "thousandths"


def _in_scale(one: Question, scale: str) -> Question:
    if one.box_scale in ("", scale) or not scale:
        return one
    size = (one.width, one.height) if one.width else picture_size(Path(one.image))
    question, answer = (
        rescale_boxes(text, one.box_scale, scale, *size) for text in (one.question, one.answer)
    )
    return msgspec.structs.replace(one, question=question, answer=answer, box_scale=scale)


def _learnt(train: Sequence[Question]) -> dict[str, Learnt]:
    by_task = defaultdict(list)
    for one in train:
        by_task[one.task].append(one)
    return {
        task: Learnt(
            _is_short(task),
            max(len(one.answer.encode()) for one in group),
            len(group),
            dict(Counter(word for one in group for word in sorted(words_of(one.question)))),
        )
        for task, group in by_task.items()
    }
