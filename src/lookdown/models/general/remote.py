"""A model behind an OpenAI-compatible server."""

import base64
import io
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import openai
from openai.types.chat.chat_completion import Choice
from PIL import Image

from lookdown.core.errors import LookdownError, first_line
from lookdown.core.prompts import Prompt, Reply
from lookdown.language.replies import pick_choice, spelling

KEY_VARIABLE = "LOOKDOWN_API_KEY"
_OPENAI_KEY_HOSTS = {"api.openai.com", "localhost", "127.0.0.1", "::1"}
_NO_KEY = "no-key-given"  # the client insists on one
_THINKING_TOKENS = 4096
_THOUGHTS = re.compile(r"<think>.*?(?:</think>|$)", re.DOTALL)


class ServerError(LookdownError):
    """A failure that every other request would meet too."""


def public_name(url: str) -> str:
    """The URL without the parts that may hold a secret."""
    address, mark, model = url.partition("#")
    return re.sub(r"(?<=//)[^/]*@", "", address.partition("?")[0]) + mark + model


def _key_for(host: str | None) -> str:
    """OpenAI's own key is not handed to other people's servers."""
    hosts = _OPENAI_KEY_HOSTS | {urlsplit(os.environ.get("OPENAI_BASE_URL", "")).hostname}
    openai_key = os.environ.get("OPENAI_API_KEY", "") if host in hosts else ""
    key = (os.environ.get(KEY_VARIABLE) or openai_key).strip()
    if not (key.isascii() and key.isprintable()):
        raise LookdownError("the API key in the environment has a character that no key holds")
    return key or _NO_KEY


def _data_url(image: Image.Image) -> str:
    kind = "png" if max(image.size) <= 512 else "jpeg"  # lossless while that is cheap
    encoded = io.BytesIO()
    image.save(encoded, kind, quality=95, subsampling=0)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _messages(image_url: str, prompt: Prompt) -> list[dict[str, Any]]:
    text = prompt.text
    if not all(re.search(rf"\b{re.escape(choice)}\b", text, re.IGNORECASE) for choice in prompt.choices):
        text += f"\nAnswer with one of: {', '.join(prompt.choices)}."
    first, *later = [*(turn for exchange in prompt.history for turn in exchange), text]
    shown = [{"type": "image_url", "image_url": {"url": image_url}}, {"type": "text", "text": first}]
    return [
        {"role": "user", "content": shown},
        *({"role": "user" if n % 2 else "assistant", "content": turn} for n, turn in enumerate(later)),
    ]


def _words_of(completion: Choice) -> str:
    return _THOUGHTS.sub("", completion.message.content or "").strip()


def _probabilities(completion: Choice, choices: Sequence[str]) -> dict[str, float]:
    """Of each choice, from the first token, if the server gives its alternatives and they tell them apart."""
    tokens = completion.logprobs.content if completion.logprobs else None
    mass = dict.fromkeys(choices, 0.0)
    for option in (tokens[0].top_logprobs or []) if tokens else []:
        start = spelling(option.token)
        begun = [choice for choice in choices if start and spelling(choice).startswith(start)]
        if len(begun) > 1:
            return {}
        if begun:
            mass[begun[0]] += math.exp(option.logprob)
    total = sum(mass.values())
    return {choice: share / total for choice, share in mass.items()} if total > 0.5 else {}


def _confidence(completion: Choice) -> float | None:
    tokens = completion.logprobs.content if completion.logprobs else None
    return math.exp(sum(token.logprob for token in tokens) / len(tokens)) if tokens else None


class RemoteModel:
    """`url` is the API's root, with `#model-name` after it unless the server has only one model.

    At most `concurrency` requests are open at once, however many threads call `answer`. Each gets
    `timeout` seconds, and is tried again `retries` times, after the pause that Retry-After asks for.
    """

    input_side = 1536

    def __init__(self, url: str, *, concurrency: int = 8, timeout: float = 120, retries: int = 4) -> None:
        self.name = public_name(url)
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host:
            raise LookdownError(f"{self.name}: not a valid URL")
        if "@" in parts.netloc:
            raise LookdownError(f"{self.name}: take the password out of the URL and set {KEY_VARIABLE}")
        key, query = _key_for(host), dict(parse_qsl(parts.query))
        self._secrets = [secret for secret in (key, *query.values()) if len(secret) >= 8]
        root = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._client = openai.OpenAI(
            base_url=f"{parts.scheme}://{parts.netloc}{root}",
            api_key=key,
            default_query=query,
            timeout=timeout,
            max_retries=retries,
        )
        self.concurrency = concurrency
        self._requests = ThreadPoolExecutor(concurrency)
        self._refused: set[str] = set()
        self._model = unquote(parts.fragment) or self._only_model()
        self.name = f"{self.name.partition('#')[0]}#{self._model}"

    def answer(self, image: Image.Image, prompts: Sequence[Prompt]) -> list[Reply]:
        return list(self._requests.map(partial(self._reply, _data_url(image)), prompts))

    def close(self) -> None:
        """Drop the requests that are still waiting their turn."""
        self._requests.shutdown(wait=False, cancel_futures=True)

    def _only_model(self) -> str:
        try:
            names = [model.id for model in self._client.with_options(max_retries=1).models.list()]
        except (openai.APIConnectionError, openai.AuthenticationError) as error:
            raise self._fatal(error) from None
        except (openai.APIError, AttributeError, TypeError, ValueError):
            names = []
        if len(names) != 1:
            listed = f"has the models {', '.join(names[:8])}" if names else "lists no models"
            raise LookdownError(f"{self.name}: the server {listed}; name one as URL#model-name")
        return names[0]

    def _reply(self, image_url: str, prompt: Prompt) -> Reply:
        messages, budget = _messages(image_url, prompt), max(prompt.max_tokens, 16)
        try:
            completion = self._complete(messages, budget)
            if completion.finish_reason == "length" and not _words_of(completion):
                completion = self._complete(messages, budget + _THINKING_TOKENS)  # it thinks first
            text = self._without_secrets(_words_of(completion))
            probabilities, confidence = _probabilities(completion, prompt.choices), _confidence(completion)
        except (openai.AuthenticationError, openai.NotFoundError) as error:
            raise self._fatal(error) from None
        except openai.APIError as error:
            if type(error) is openai.APIConnectionError and not self._is_up():
                raise self._fatal(error) from None
            return Reply("", None, error=self._without_secrets(first_line(error))[:300])
        except (AttributeError, IndexError, TypeError, ValueError):  # the client does not check replies
            return Reply("", None, error="the server's reply is not a chat completion")
        if not prompt.choices:
            return Reply(text, confidence)
        choice = pick_choice(text, prompt.choices)
        if choice is None:
            return Reply("", None, raw=text, error=f"the reply is none of the choices: {text[:80]!r}")
        return Reply(choice, probabilities.get(choice, confidence), probabilities, raw=text)

    def _complete(self, messages: Any, max_tokens: int) -> Choice:
        """Servers differ in the settings that they take, so one that is refused by name is left out."""
        while True:
            refused = set(self._refused)
            settings: dict[str, dict[str, Any]] = {
                "temperature": {"temperature": 0},
                "logprobs": {"logprobs": True, "top_logprobs": 5},
                "max_tokens": {"max_tokens": max_tokens},
            }
            sent = {k: v for name in settings.keys() - refused for k, v in settings[name].items()}
            if "max_tokens" in refused:
                sent["max_completion_tokens"] = max_tokens
            try:
                reply = self._client.chat.completions.create(model=self._model, messages=messages, **sent)
                return reply.choices[0]
            except (
                openai.BadRequestError,
                openai.PermissionDeniedError,
                openai.UnprocessableEntityError,
            ) as error:
                named = {name for name in settings.keys() - refused if name in str(error).lower()}
                if not named:
                    raise
                self._refused |= named

    def _is_up(self) -> bool:
        try:
            self._client.with_options(max_retries=0, timeout=10).models.with_raw_response.list()
        except openai.APIError as error:
            return not isinstance(error, openai.APIConnectionError)
        return True

    def _fatal(self, error: openai.APIError) -> ServerError:
        if isinstance(error, openai.AuthenticationError):
            return ServerError(f"{self.name}: the server refused the key; set {KEY_VARIABLE}")
        if isinstance(error, openai.NotFoundError):
            return ServerError(f"{self.name}: the server has no such model or path")
        cause = self._without_secrets(first_line(error.__cause__ or error))
        return ServerError(f"{self.name}: the server cannot be reached: {cause}")

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text
