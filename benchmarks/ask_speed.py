"""Times questions about one image beside transformers' generate and llama.cpp's server.

    python benchmarks/ask_speed.py QUESTIONS.jsonl --llama http://127.0.0.1:8080

Every contender gets the same weights, the same 512 px picture and the same words: each question followed by
the usual instruction. The last row is Lookdown as users call it, with its own shorter instructions.

The processor's limit is the time that Lookdown's matrix products alone would take at the best rate measured
for one large product in their precision.
"""

import argparse
import base64
import io
import json
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from statistics import mean, median

import torch
from openai import OpenAI
from PIL import Image
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForImageTextToText, AutoProcessor

from lookdown import Lookdown
from lookdown.core.prompts import Prompt
from lookdown.imagery import open_picture
from lookdown.language.choices import choices_in
from lookdown.models.general.image_text import PATIENCE, GeneralModel
from lookdown.models.loading import load_model
from lookdown.models.runtime import kernels
from lookdown.models.runtime.hardware import choose_hardware

INSTRUCTION = " Answer in one word or a short phrase."
MAX_TOKENS = 8


def read_images(path):
    questions = defaultdict(list)
    for line in path.read_text().splitlines():
        record = json.loads(line)
        questions[record["image"]].append(record["question"])
    for name, asked in questions.items():
        with open_picture(path.parent / name) as picture:
            yield picture.view().resize((512, 512), Image.Resampling.LANCZOS), asked[:100]


def prompts(questions):
    return [Prompt(question + INSTRUCTION, choices_in(question), MAX_TOKENS) for question in questions]


def load_plain(name, dtype):
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False, size={"longest_edge": 512})
    return AutoModelForImageTextToText.from_pretrained(name, dtype=dtype), processor


def transformers_generate(name, dtype):
    model, processor = load_plain(name, dtype)

    def run(image, questions):
        for question in questions:
            content = [{"type": "image"}, {"type": "text", "text": question + INSTRUCTION}]
            text = processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs = processor(text=text, images=image, return_tensors="pt").to(dtype)
            model.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)

    return run


def llama_server(url, tokens):
    client = OpenAI(base_url=f"{url}/v1", api_key="none")

    def run(image, questions):
        file = io.BytesIO()
        image.save(file, "PNG", compress_level=1)
        picture = {"url": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"}
        for question in questions:
            content = [
                {"type": "image_url", "image_url": picture},
                {"type": "text", "text": question + INSTRUCTION},
            ]
            reply = client.chat.completions.create(
                model="any",
                messages=[{"role": "user", "content": content}],
                max_tokens=MAX_TOKENS,
                temperature=0,
                extra_body={"cache_prompt": True},
            )
            tokens.append(reply.usage.prompt_tokens)

    return run


def seconds(run, *arguments):
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


class Arithmetic(TorchFunctionMode):
    """Counts the multiplications and additions of matrix products, in each precision."""

    def __init__(self):
        super().__init__()
        self.operations = Counter()

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if function in (torch.ops.mkldnn._linear_pointwise, torch.nn.functional.linear, torch.conv2d):
            weights = arguments[1]
            self.operations[weights.dtype] += 2 * result.numel() * weights.shape[1:].numel()
        elif function is torch.nn.functional.scaled_dot_product_attention:
            self.operations[result.dtype] += 4 * result.numel() * arguments[1].shape[-2]
        return result


@cache
def best_rate(dtype):
    """Operations a second."""
    layer = kernels.PackedLinear(torch.nn.Linear(768, 3072, bias=False), dtype)
    rows = torch.randn(1024, 768, dtype=dtype)
    return 2 * 1024 * 768 * 3072 / min(seconds(layer, rows) for _ in range(100))


def print_limit(label, model, cases, times):
    """Each case is an image and its questions, and took one of `times`."""
    with Arithmetic() as counted:
        for image, questions in cases:
            model.use_packing()  # which forgets the images
            model.answer(image, prompts(questions))
    work = {dtype: count / len(cases) for dtype, count in counted.operations.items()}
    least, taken = sum(count / best_rate(dtype) for dtype, count in work.items()), mean(times)
    parts = (f"{n / 1e9:.0f} GFLOP in {dtype} at {best_rate(dtype) / 1e9:.0f}/s" for dtype, n in work.items())
    print(f"{label}: {' and '.join(parts).replace('torch.', '')}.")
    print(f"  The limit is {least:.3f} s, and the mean was {taken:.3f} s: {least / taken:.0%} of its speed")


def time_all(name, images, llama):
    best, exact, tokens = load_model(name), load_model(name, "float32"), []
    precision = str(choose_hardware().dtype).removeprefix("torch.")
    engine = Lookdown(load_model(name), None)
    # generate keeps nothing between questions, so a tenth of them gives its rate.
    contenders = {
        "transformers generate, float32": (transformers_generate(name, torch.float32), 10),
        f"transformers generate, {precision}": (transformers_generate(name, choose_hardware().dtype), 10),
        **({"llama.cpp server": (llama_server(llama, tokens), 100)} if llama else {}),
        "Lookdown, float32": (lambda image, asked: exact.answer(image, prompts(asked)), 100),
        f"Lookdown, {precision}": (lambda image, asked: best.answer(image, prompts(asked)), 100),
        "Lookdown.ask, own prompts": (engine.ask, 100),
    }
    one, many = defaultdict(list), defaultdict(list)
    for number, (image, questions) in enumerate(images):
        for label, (run, most) in contenders.items():
            if number == 0:
                run(image.rotate(270), questions[:5])  # warm-up
                for turn in range(1, 1 + PATIENCE) if label.startswith("Lookdown") else ():
                    run(image.rotate(turn), questions[1:2])  # until its weights are laid out
            for turn in (90, 180):  # turned, so that it is new to every cache
                one[label].append(seconds(run, image.rotate(turn), [questions[turn // 90]]))
            many[label].append(seconds(run, image, questions[:most]) / len(questions[:most]))
    ours = f"Lookdown, {precision}"
    print(f"{'':32}{'one question':>22}{'each of 100':>22}")
    for label in contenders:
        cells = (f"{median(t[label]):.4f} s {median(t[label]) / median(t[ours]):6.1f}x" for t in (one, many))
        print(f"{label:32}", *(f"{cell:>21}" for cell in cells))
    if tokens:
        own = best.chat.inputs(image, prompts(questions[-1:]))["input_ids"].shape[1]
        print(f"Tokens in the last prompt: llama.cpp {tokens[-1]}, Lookdown {own}")
    if kernels.available(choose_hardware()):
        singles = [(image.rotate(90 * n), [asked[n]]) for image, asked in images for n in (1, 2)]
        print_limit("One question", best, singles, one[ours])
        wholes = [each * len(asked) for each, (_, asked) in zip(many[ours], images, strict=True)]
        print_limit("All of an image's questions", best, images, wholes)


def compare_answers(name, images, plain_questions):
    exact, best = Lookdown(name, None, precision="float32"), Lookdown(name, None)
    plain = Lookdown(
        GeneralModel(name, *load_plain(name, torch.float32), choose_hardware("float32"), False), None
    )
    as_plain, as_exact = [], []
    for image, questions in images:
        expected = [answer.answer for answer in exact.ask(image, questions)]
        as_exact += [a == b.answer for a, b in zip(expected, best.ask(image, questions), strict=True)]
        as_plain += [
            a == plain.ask(image, q)[0].answer
            for a, q in zip(expected[:plain_questions], questions, strict=False)
        ]
    print(f"float32, packed against one at a time: {sum(as_plain)} of {len(as_plain)} answers agree")
    print(f"Default precision against float32: {sum(as_exact)} of {len(as_exact)} answers agree")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--llama", help="the URL of a llama.cpp server that has the same model")
    parser.add_argument("--images", type=int, default=3)
    parser.add_argument("--agreement", action="store_true", help="compare answers instead of times")
    args = parser.parse_args()
    chosen = list(read_images(args.questions))[-args.images :]
    if args.agreement:
        compare_answers(args.model, chosen, plain_questions=5)
    else:
        time_all(args.model, chosen, args.llama)
