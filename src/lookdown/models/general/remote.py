"""A model behind an OpenAI-compatible server."""

import base64
import io
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import openai
from PIL import Image

from lookdown.core.errors import LookdownError, first_line
from lookdown.core.prompts import Prompt, Reply
from lookdown.language.replies import pick_choice
from lookdown.models.general.completions import Completion

KEY_VARIABLE = "LOOKDOWN_API_KEY"
_OPENAI_KEY_HOSTS = {"api.openai.com", "localhost", "127.0.0.1", "::1"}
_NO_KEY = "no-key-given"  # the client insists on one
_THINKING_TOKENS = 4096
_UNENDING = f"the model did not finish within {_THINKING_TOKENS:,} tokens"
_THOUGHT_TOO_LONG = "output limit was reached"
"""How OpenAI, with status 400, may say that the model thought its tokens away."""
_LIMIT_TOO_HIGH = re.compile(r"(?=.*token).*(?:too large|context|at most|less than|exceed)", re.DOTALL)
_NO_CREDIT = re.compile(
    r"insufficient[ _](?:quota|balance|credit|funds)|your current quota|credit balance|hard.limit"
)
_NO_MODEL = re.compile(
    r"model_not_found|(?:invalid|unknown|no such|not a valid) model\b|model \S+ (?:does not exist|not found)"
)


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
        self._thinks: bool | None = None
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
            raise self._shut_out(error) from None
        except (openai.APIError, AttributeError, TypeError, ValueError):
            names = []
        if len(names) != 1:
            listed = f"has the models {', '.join(names[:8])}" if names else "lists no models"
            raise LookdownError(f"{self.name}: the server {listed}; name one as URL#model-name")
        return names[0]

    def complete(self, messages: Any, max_tokens: int) -> Completion:
        """Raises only what every other request would meet too."""
        try:
            return self._with_room_to_think(messages, max_tokens)
        except openai.APIError as error:
            if fatal := self._lasting(error):
                raise fatal from None
            return Completion(failure=self._without_secrets(first_line(error))[:300])
        except (AttributeError, IndexError, TypeError, ValueError):  # the client does not check replies
            return Completion(failure="the server's reply is not a chat completion")

    def _reply(self, image_url: str, prompt: Prompt) -> Reply:
        completion = self.complete(_messages(image_url, prompt), max(prompt.max_tokens, 16))
        text = self._without_secrets(completion.text)
        if not text or (completion.unending and prompt.choices):
            cause = (
                completion.failure
                or completion.refusal
                or (_UNENDING if completion.cut else "the reply is empty")
            )
            return Reply("", None, error=self._without_secrets(cause)[:300])
        if not prompt.choices:
            doubt = "The model did not finish its reply." if completion.unending else None
            return Reply(text, completion.confidence, doubt=doubt)
        choice, probabilities = pick_choice(text, prompt.choices), completion.probabilities(prompt.choices)
        if choice is None:
            return Reply("", None, raw=text, error=f"the reply is none of the choices: {text[:80]!r}")
        return Reply(choice, probabilities.get(choice, completion.confidence), probabilities, raw=text)

    def _with_room_to_think(self, messages: Any, max_tokens: int) -> Completion:
        """A thought that is cut short may have no tag at all, so only a longer reply shows what it was."""
        short = None
        if not self._thinks:
            short = self._request(messages, max_tokens)
            if not short.cut or (self._thinks is False and short.text and not short.thought):
                return short
        try:
            long = self._request(messages, max_tokens + _THINKING_TOKENS)
        except openai.APIStatusError as error:
            if not _LIMIT_TOO_HIGH.match(str(error).lower()):
                raise
            long = self._request(messages, None)  # as many as the model's context holds
        if long.thought or (short and (short.thought or not short.text)):
            self._thinks = True
        if self._thinks:
            return Completion(cut=True) if long.cut and not long.thought else long
        if short is None or not long.text:
            return long
        if not long.cut:
            self._thinks = False
        return replace(short, unending=long.cut)

    def _request(self, messages: Any, max_tokens: int | None) -> Completion:
        """Servers differ in the settings that they take, so one that is refused by name is left out."""
        while True:
            refused = set(self._refused)
            limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
            settings: dict[str, dict[str, Any]] = {
                "temperature": {"temperature": 0},
                "logprobs": {"logprobs": True, "top_logprobs": 5},
                limit: {limit: max_tokens} if max_tokens else {},
            }
            sent = {k: v for name in settings.keys() - refused for k, v in settings[name].items()}
            try:
                raw = self._client.chat.completions.with_raw_response.create(
                    model=self._model, messages=messages, **sent
                )
                reply = raw.parse()
                if failure := getattr(reply, "error", None):  # some gateways say so with status 200
                    raise openai.APIError(str(failure), raw.http_request, body=failure)
                return Completion.of(reply)
            except (
                openai.BadRequestError,
                openai.PermissionDeniedError,
                openai.UnprocessableEntityError,
            ) as error:
                said = str(error).lower()
                if _THOUGHT_TOO_LONG in said:
                    return Completion(thought=True, cut=True)
                named = {name for name in settings.keys() - refused if name in said}
                if _LIMIT_TOO_HIGH.match(said):
                    named.discard(limit)
                if not named:
                    raise
                self._refused |= named

    def _lasting(self, error: openai.APIError) -> ServerError | None:
        """If every other request would fail too."""
        said = f"{error} {error.body}".lower()
        if getattr(error, "status_code", None) == 402 or _NO_CREDIT.search(said):
            return ServerError(
                f"{self.name}: the account's quota or credit is spent; add to it and run this again"
            )
        if isinstance(error, openai.NotFoundError) or _NO_MODEL.search(said):
            return ServerError(f"{self.name}: the server has no such model or path")
        is_down = type(error) is openai.APIConnectionError and not self._is_up()
        return self._shut_out(error) if is_down or isinstance(error, openai.AuthenticationError) else None

    def _is_up(self) -> bool:
        try:
            self._client.with_options(max_retries=0, timeout=10).models.with_raw_response.list()
        except openai.APIError as error:
            return not isinstance(error, openai.APIConnectionError)
        return True

    def _shut_out(self, error: openai.APIError) -> ServerError:
        if isinstance(error, openai.AuthenticationError):
            return ServerError(f"{self.name}: the server refused the key; set {KEY_VARIABLE}")
        cause = self._without_secrets(first_line(error.__cause__ or error))
        return ServerError(f"{self.name}: the server cannot be reached: {cause}")

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text
