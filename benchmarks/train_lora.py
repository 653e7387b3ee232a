"""Times `train lora` beside transformers' Trainer with peft, which takes one question a sample.

python benchmarks/train_lora.py QUESTIONS

Both tune the same layers of SmolVLM-256M at rank 64, on one crop, with the loss on the answer.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import torch
import transformers as hf
from peft import LoraConfig, get_peft_model
from PIL import Image

from lookdown.models.runtime.hardware import choose_hardware
from lookdown.models.runtime.kernels import keep_freed_memory
from lookdown.train.engine.recipe import Job
from lookdown.train.engine.schedule import Clock
from lookdown.train.engine.stepping import Stepper
from lookdown.train.recipes.lora import ALPHA, DEFAULT_BASE, RANK, LoraRecipe
from lookdown.train.settings import Settings
from lookdown.train.watcher import Watcher

TRAINER_BATCH, TRAINER_STEPS, OUR_STEPS = 8, 3, 8


class Stopwatch(hf.TrainerCallback):
    def __init__(self):
        self.ends = []

    def on_step_end(self, *_, **__):
        self.ends.append(time.perf_counter())


def trainer_rate(questions, dtype):
    processor = hf.AutoProcessor.from_pretrained(
        DEFAULT_BASE, do_image_splitting=False, size={"longest_edge": 512}
    )
    processor.tokenizer.padding_side = "right"

    def collate(batch):
        texts, lengths = [], []
        for one in batch:
            asked = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": one.question}]}
            said = {"role": "assistant", "content": [{"type": "text", "text": one.answer}]}
            texts.append(processor.apply_chat_template([asked, said]))
            lengths.append(len(processor.tokenizer(f" {one.answer}<end_of_utterance>\n")["input_ids"]))
        images = [[Image.open(one.image).convert("RGB")] for one in batch]
        inputs = processor(text=texts, images=images, padding=True, return_tensors="pt")
        inputs["labels"] = torch.full_like(inputs["input_ids"], -100)
        for row, (end, length) in enumerate(zip(inputs["attention_mask"].sum(1), lengths, strict=True)):
            inputs["labels"][row, end - length : end] = inputs["input_ids"][row, end - length : end]
        return inputs

    model = hf.AutoModelForImageTextToText.from_pretrained(DEFAULT_BASE, dtype=dtype)
    lora = LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=r".*text_model.*_proj")
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        arguments = hf.TrainingArguments(
            folder,
            per_device_train_batch_size=TRAINER_BATCH,
            max_steps=TRAINER_STEPS + 1,
            bf16=dtype == torch.bfloat16,
            use_cpu=not torch.cuda.is_available(),
            remove_unused_columns=False,
            save_strategy="no",
            disable_tqdm=True,
        )
        hf.Trainer(get_peft_model(model, lora), arguments, collate, questions, callbacks=[watch]).train()
    return TRAINER_BATCH * TRAINER_STEPS / (watch.ends[-1] - watch.ends[0])  # the first step warms up


def our_rates(recipe):
    """On pictures that the encoder has not seen, then on the same again, as after the first epoch."""
    keep_freed_memory()
    recipe.prepare()
    stepper, steps = Stepper(recipe), range(1, OUR_STEPS + 1)
    stepper.step(0, 1)
    questions = sum(recipe.batch(step)[0].step_size for step in steps)
    for _ in range(2):
        start = time.perf_counter()
        for step in steps:
            stepper.step(step, 1)
        yield questions / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    hardware = choose_hardware()
    job = Job(parser.parse_args().data, None, Settings(), hardware, Watcher(), Clock(), lambda make: make())
    recipe = LoraRecipe(job)
    ours = dict(zip(("new pictures", "pictures met before"), our_rates(recipe), strict=True))
    sample = random.Random(0).sample(recipe.train, 100)
    peers = {dtype: trainer_rate(sample, dtype) for dtype in {torch.float32, hardware.dtype}}
    for dtype, rate in peers.items():
        print(f"Trainer with peft, {dtype}: {rate:.2f} questions a second")
    for name, rate in ours.items():
        print(f"Lookdown, {name}: {rate:.1f} a second, {rate / max(peers.values()):.1f} times as many")


if __name__ == "__main__":
    main()
