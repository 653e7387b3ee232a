"""Text-only language models, for wording questions and captions."""

from collections.abc import Callable

from lookdown.core.errors import LookdownError, first_line
from lookdown.models.loading import is_url

_REPLY_TOKENS, _THINKING_REPLY_TOKENS = 80, 2048


def load_writer(name: str) -> Callable[[str], str]:
    """A language model as a plain function, which is all that `build` knows of it."""
    return _remote_writer(name) if is_url(name) else _local_writer(name)


def _remote_writer(url: str) -> Callable[[str], str]:
    import openai

    from lookdown.models.general.remote import RemoteModel

    class TextModel(RemoteModel):
        def write(self, prompt: str) -> str:
            try:
                reply = self._complete([{"role": "user", "content": prompt}], _THINKING_REPLY_TOKENS)
                return (reply.message.content or "").rpartition("</think>")[2]
            except (openai.APIError, AttributeError, IndexError, TypeError) as error:
                raise LookdownError(f"{self.name}: {self._without_secrets(first_line(error))}") from None

    return TextModel(url).write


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
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            return_dict=True,
            return_tensors="pt",
        ).to(hardware.device)
        tokens = model.generate(**inputs, max_new_tokens=_REPLY_TOKENS, do_sample=False)
        return tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return write
