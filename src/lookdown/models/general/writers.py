"""Text-only language models, for wording questions and captions."""

from collections.abc import Callable

from lookdown.core.errors import LookdownError
from lookdown.models.general.thoughts import no_thinking, thought_closed, without_thought
from lookdown.models.loading import is_url

_LOCAL_TOKENS, _REMOTE_TOKENS = 80, 2048


def load_writer(name: str) -> Callable[[str], str]:
    """A language model as a plain function, which is all that `build` knows of it."""
    return _remote_writer(name) if is_url(name) else _local_writer(name)


def _remote_writer(url: str) -> Callable[[str], str]:
    from lookdown.models.general.remote import RemoteModel

    model = RemoteModel(url)

    def write(prompt: str) -> str:
        completion = model.complete([{"role": "user", "content": prompt}], _REMOTE_TOKENS)
        if completion.failure:
            raise LookdownError(f"{model.name}: {completion.failure}")
        return completion.text

    return write


def _local_writer(name: str) -> Callable[[str], str]:
    import transformers as hf

    from lookdown.models.runtime.hardware import choose_hardware
    from lookdown.models.runtime.pretrained import fetch, fetch_weights

    hardware, tokenizer = choose_hardware(), fetch(hf.AutoTokenizer.from_pretrained, name)
    if not tokenizer.chat_template:
        raise LookdownError(
            f"model {name}: it has no chat template; --writer needs an instruction-tuned model"
        )
    model = fetch_weights(hf.AutoModelForCausalLM, name, hardware.dtype).to(hardware.device)

    def write(prompt: str) -> str:
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            tokenize=False,
            **no_thinking(tokenizer.chat_template),
        )
        inputs = tokenizer(thought_closed(text), add_special_tokens=False, return_tensors="pt").to(
            hardware.device
        )
        tokens = model.generate(**inputs, max_new_tokens=_LOCAL_TOKENS, do_sample=False)
        return without_thought(
            tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        )

    return write
