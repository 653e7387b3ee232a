import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from evaluate.chat_server import Response, chat_server, completion, refusal
from PIL import Image

from lookdown.core.errors import LookdownError
from lookdown.core.prompts import Prompt, Reply
from lookdown.models.general import remote
from lookdown.models.general.remote import RemoteModel

RED = Image.new("RGB", (32, 24), "red")
YES_OR_NO = Prompt("Is there a car?", ("yes", "no"))
KEY = "sk-a-secret-for-tests"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("LOOKDOWN_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def test_each_prompt_gets_its_own_reply_about_the_image():
    with chat_server(lambda request: f"{request.text} {request.image.getpixel((0, 0))}") as server:
        model = RemoteModel(server.url.removesuffix("/v1"))
        replies = model.answer(RED, [Prompt(str(n)) for n in range(20)])
    assert [reply.text for reply in replies] == [f"{n} (255, 0, 0)" for n in range(20)]
    assert model.name.endswith("#tiny")
    assert {request.path for request in server.requests} == {"/v1/chat/completions"}


def test_a_server_with_several_models_needs_one_named():
    with chat_server(lambda request: request.body["model"], models=["a", "org/b"]) as server:
        with pytest.raises(LookdownError, match="has the models a, org/b"):
            RemoteModel(server.url)
        assert RemoteModel(f"{server.url}#org/b").answer(RED, [Prompt("?")])[0].text == "org/b"


def test_a_follow_up_carries_the_earlier_turns():
    with chat_server(lambda request: "ok") as server:
        RemoteModel(server.url).answer(RED, [Prompt("Which colour?", history=(("A car?", "yes"),))])
    assert server.requests[0].text == "A car?"
    assert server.requests[0].body["messages"][1:] == [
        {"role": "assistant", "content": "yes"},
        {"role": "user", "content": "Which colour?"},
    ]


def test_a_closed_question_gives_a_choice_its_probability_and_the_raw_reply():
    options = [{"token": t, "logprob": math.log(p)} for t, p in [("Yes", 0.5), (" yes", 0.1), ("No", 0.2)]]
    logprobs = {"content": [options[0] | {"top_logprobs": options}]}
    with chat_server(lambda request: completion("Yes, there is.", logprobs=logprobs)) as server:
        (reply,) = RemoteModel(server.url).answer(RED, [YES_OR_NO])
    assert (reply.text, reply.raw) == ("yes", "Yes, there is.")
    assert reply.confidence == pytest.approx(0.75)


def test_a_reply_outside_the_choices_is_an_error_not_a_guess():
    with chat_server(lambda request: "Grass") as server:
        (reply,) = RemoteModel(server.url).answer(RED, [YES_OR_NO])
    assert (reply.text, reply.raw) == ("", "Grass")
    assert "none of the choices" in reply.error


def test_open_requests_are_bounded_across_threads():
    open_now, most, three_open = [], [], threading.Barrier(3, timeout=10)

    def reply(request):
        open_now.append(request)
        most.append(len(open_now))
        three_open.wait()
        time.sleep(0.02)
        open_now.pop()
        return "ok"

    with chat_server(reply) as server, ThreadPoolExecutor(4) as callers:
        model = RemoteModel(server.url, concurrency=3)
        list(callers.map(lambda _: model.answer(RED, [Prompt("?")] * 3), range(4)))
    assert max(most) == 3


def test_a_retry_waits_as_long_as_the_server_asks():
    times = []

    def reply(request):
        times.append(time.monotonic())
        return refusal(429, "slow down", Retry_After="1") if len(times) == 1 else "ok"

    with chat_server(reply) as server:
        assert RemoteModel(server.url).answer(RED, [Prompt("?")])[0].text == "ok"
    assert times[1] - times[0] >= 1


def test_failures_touch_their_own_prompt_only_and_never_show_the_key(monkeypatch):
    def reply(request):
        if request.text == "slow":
            time.sleep(2)
        odd = {"broken": refusal(500, f"bad {request.key}"), "odd": Response(200, ["no completion"])}
        return odd.get(request.text, "ok")

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with chat_server(reply) as server:
        model = RemoteModel(server.url, timeout=0.7, retries=0)
        fine, slow, broken, odd = model.answer(RED, [Prompt(t) for t in ("fine", "slow", "broken", "odd")])
    assert server.requests[0].key == f"Bearer {KEY}"
    assert (fine.text, fine.error) == ("ok", None)
    assert "timed out" in slow.error
    assert "500" in broken.error and KEY not in broken.error
    assert "not a chat completion" in odd.error


def test_openais_key_is_kept_from_other_hosts(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert remote._key_for("api.openai.com") == KEY
    assert remote._key_for("models.example") != KEY
    monkeypatch.setenv("LOOKDOWN_API_KEY", "another")
    assert remote._key_for("models.example") == "another"


def test_secrets_in_a_url_stay_out_of_names_and_messages():
    with chat_server(lambda request: "ok") as server:
        model = RemoteModel(f"{server.url}?key={KEY}#tiny")
        model.answer(RED, [Prompt("?")])
        with pytest.raises(LookdownError, match="password") as raised:
            RemoteModel(server.url.replace("//", f"//me:{KEY}@"))
    assert KEY in server.requests[0].path
    assert KEY not in model.name + str(raised.value)


def test_a_refused_key_ends_the_run():
    with chat_server(lambda request: refusal(401, "no")) as server:
        model = RemoteModel(server.url, retries=0)
        with pytest.raises(LookdownError, match="refused the key; set LOOKDOWN_API_KEY"):
            model.answer(RED, [Prompt("?")])


def test_settings_that_a_server_refuses_are_left_out():
    def reply(request):
        refused = [name for name in ("logprobs", "max_tokens", "temperature") if name in request.body]
        return refusal(400, f"Unsupported parameter: '{refused[0]}'") if refused else "ok"

    with chat_server(reply) as server:
        assert RemoteModel(server.url).answer(RED, [Prompt("?", max_tokens=40)])[0].text == "ok"
    assert server.requests[-1].body["max_completion_tokens"] == 40


THOUGHT = "Let's check whether there is no car"


@pytest.mark.parametrize(
    "spent",
    [
        completion(f"<think>{THOUGHT}", "length"),
        completion(THOUGHT, "length"),
        completion(None, "length"),
        refusal(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_a_model_that_thinks_first_is_given_room(spent):
    def reply(request):
        return spent if request.body["max_tokens"] < 100 else f"{THOUGHT}.\n</think>\n\nYes"

    with chat_server(reply) as server:
        model = RemoteModel(server.url)
        assert [model.answer(RED, [one])[0].text for one in (YES_OR_NO, Prompt("?"))] == ["yes", "Yes"]
    assert len(server.requests) == 3


def test_a_thought_without_an_end_is_no_answer():
    with chat_server(lambda request: completion(THOUGHT, "length")) as server:
        closed, opened = RemoteModel(server.url).answer(RED, [YES_OR_NO, Prompt("How many?")])
    assert closed.text == "" and "did not finish" in closed.error and "did not finish" in opened.doubt


def test_a_model_that_does_not_think_keeps_its_limit_even_with_a_small_context():
    def reply(request):
        if request.body.get("max_tokens", 0) > 2048:
            return refusal(
                400, "'max_tokens' is too large: this model's maximum context length is 2048 tokens"
            )
        return completion("A long", "length") if "max_tokens" in request.body else "A long road."

    with chat_server(reply) as server:
        model = RemoteModel(server.url)
        assert [model.answer(RED, [Prompt("?")])[0] for _ in range(2)] == [Reply("A long", None)] * 2
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "message", [{"content": "No, wait</think>\nYes"}, {"content": "Yes", "reasoning": "No"}]
)
def test_confidence_is_that_of_the_answer_not_of_the_thought(message):
    def token(text, chance, *others):
        one = {"token": text, "logprob": math.log(chance)}
        return one | {"top_logprobs": [one, *others]}

    tokens = [token("No", 0.9), token(", wait", 0.1), token("</think>", 1), token("\n", 1)]
    logprobs = {"content": [*tokens, token("Yes", 0.6, token("No", 0.2))]}
    body = {"choices": [{"message": message, "finish_reason": "stop", "logprobs": logprobs}]}
    with chat_server(lambda request: Response(200, body)) as server:
        closed, opened = RemoteModel(server.url).answer(RED, [YES_OR_NO, Prompt("?")])
    assert (closed.text, closed.confidence, opened.confidence) == (
        "yes",
        pytest.approx(0.75),
        pytest.approx(0.6),
    )


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (
            Response(200, {"choices": [{"message": {"content": None, "refusal": "I can't."}}]}),
            "refused: I can't",
        ),
        (completion("There are", "content_filter"), "content filter"),
        (completion(""), "empty"),
        (refusal(429, "Rate limit reached for this model"), "Rate limit"),
    ],
)
def test_a_reply_that_is_no_answer_is_an_error(response, cause):
    with chat_server(lambda request: response) as server:
        (reply,) = RemoteModel(server.url, retries=0).answer(RED, [Prompt("?")])
    assert reply.text == "" and cause in reply.error


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response(429, {"error": {"message": "Check your plan.", "code": "insufficient_quota"}}), "quota"),
        (refusal(402, "This request requires more credits, or fewer max_tokens"), "credit"),
        (refusal(400, "Your credit balance is too low"), "credit"),
        (refusal(400, "org/tiny is not a valid model ID"), "no such model"),
        (refusal(400, "The model `tiny` does not exist."), "no such model"),
        (refusal(404, "Not found"), "no such model"),
        (Response(200, {"error": {"message": "Insufficient credits", "code": 402}}), "credit"),
    ],
)
def test_what_every_request_would_meet_ends_the_run(response, cause):
    with chat_server(lambda request: response) as server, pytest.raises(remote.ServerError, match=cause):
        RemoteModel(server.url, retries=0).answer(RED, [Prompt("?")])
