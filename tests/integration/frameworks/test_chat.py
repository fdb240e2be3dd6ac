"""`with_memory`, around the real clients of OpenAI and Anthropic, which talk to a local stand-in."""

import asyncio
import copy
import gc
import inspect
import json
import sys
import threading
from contextlib import AsyncExitStack
from operator import attrgetter
from urllib.parse import urlsplit

import anthropic
import openai
import pytest

from support.chat_models import ARGUMENTS, ChatModels
from support.local import run
from support.manual import blocks
from support.proxy import Proxy
from treemem import AsyncMemory, InvalidInput
from treemem.integrations._chat import background, clients, conversation
from treemem.integrations._chat.small_talk import is_small_talk
from treemem.integrations.chat import with_memory

pytestmark = pytest.mark.anyio
# For each API: its blocking and asynchronous clients, its resource, and the name of its messages.
APIS = {
    "completions": (openai.OpenAI, openai.AsyncOpenAI, "chat.completions", "messages"),
    "responses": (openai.OpenAI, openai.AsyncOpenAI, "responses", "input"),
    "messages": (anthropic.Anthropic, anthropic.AsyncAnthropic, "messages", "messages"),
}
every_api = pytest.mark.parametrize("api", APIS)
both_ways = pytest.mark.parametrize("is_async", [False, True], ids=["blocking", "async"])
PATIENT = 60  # No test depends on how fast treemem answers.
REPLY = "Very well then."
PROFILE = "# What is known about the user"


def user(content):
    return {"role": "user", "content": content}


def stored(memory, session="chat", **options):
    return [turn.text for turn in memory.messages(session, **options)]


async def resolved(value):
    return await value if inspect.isawaitable(value) else value


async def read(stream, until=None):
    """Reads a stream of either kind to its end, or to the first event that has a text."""
    while event := await anext(stream, None) if hasattr(stream, "__anext__") else next(stream, None):
        if until and until in event.model_dump_json(warnings=False):
            return


async def finished_writes():
    for write in list(background._unfinished):
        await asyncio.wrap_future(write.done)


async def enter(stack, manager):
    if hasattr(manager, "__aenter__"):
        return await stack.enter_async_context(manager)
    return stack.enter_context(manager)


@pytest.fixture
def models():
    with ChatModels() as server:
        yield server


@pytest.fixture
def api():
    return "completions"


@pytest.fixture
def is_async():
    return False


@pytest.fixture
async def client(models, api, is_async):
    client = APIS[api][is_async](base_url=models.url, api_key="none")
    yield client
    await resolved(client.close())


@pytest.fixture
def wrapped(client, memory):
    return with_memory(client, memory, "chat", timeout=PATIENT)


@pytest.fixture
def call(api):
    """Calls a method of the test's API, and awaits the result if it has to be."""

    def call(client, messages, method="create", **arguments):
        _, _, resource, field = APIS[api]
        arguments |= {field: messages, "model": "m"} | ({"max_tokens": 9} if api == "messages" else {})
        return resolved(attrgetter(f"{resource}.{method}")(client)(**arguments))

    return call


@every_api
@both_ways
async def test_the_profile_follows_the_system_prompt_and_the_context_comes_last(
    api, client, wrapped, call, models, memory
):
    memory.remember("I am allergic to peanuts")
    history = [user("Hello"), {"role": "assistant", "content": "Hi"}, user("Am I allergic to anything?")]
    field = {"responses": "instructions", "messages": "system"}.get(api)
    messages = history if field else [{"role": "system", "content": "Be brief."}, *history]
    prompt, before = {field: "Be brief."} if field else {}, copy.deepcopy(messages)

    await call(wrapped, messages, **prompt)
    await call(client, messages, **prompt)

    sent, plain = models.requests
    system = sent[field] if field else sent["messages"].pop(0)["content"]
    *earlier, last = sent[APIS[api][3]]
    assert system.startswith(f"Be brief.\n\n{PROFILE}") and system.endswith("- I am allergic to peanuts")
    assert earlier == history[:2]
    assert last["content"].startswith("Am I allergic to anything?\n\n<recalled_memory>")
    assert "peanuts" in last["content"]
    assert stored(memory) == ["Hello", "Hi", "Am I allergic to anything?", REPLY]
    assert messages == before == plain[APIS[api][3]] and "peanuts" not in json.dumps(plain)
    assert type(wrapped) is type(client)


@every_api
@pytest.mark.parametrize(("is_async", "stream"), [(False, False), (False, True), (True, True)])
async def test_a_tool_loop_that_resends_its_history_stores_each_turn_once(
    api, stream, client, wrapped, call, models, memory
):
    memory.remember("I keep bees in Tartu")
    history = [user("Can I open the bees' hive?")]

    async def send():
        result = await call(wrapped, history, stream=stream)
        if stream:
            await read(result)

    models.calls_tool = True
    reply = await call(client, history)  # The stand-in gives the wrapped client the same reply.
    await send()
    assert stored(memory) == [history[0]["content"], f"{REPLY}\nweather({ARGUMENTS})"]
    if api == "completions":
        history += [reply.choices[0].message, {"role": "tool", "tool_call_id": "c1", "content": "Frost"}]
    elif api == "responses":
        history += [*reply.output, {"type": "function_call_output", "call_id": "c1", "output": "Frost"}]
    else:
        result = {"type": "tool_result", "tool_use_id": "c1", "content": "Frost"}
        history += [{"role": "assistant", "content": reply.content}, user([result])]
    models.calls_tool, models.says = False, "Leave it shut."
    await send()

    assert [(turn.source, turn.text) for turn in memory.messages("chat")[1:]] == [
        ("agent", f"{REPLY}\nweather({ARGUMENTS})"),
        ("tool", "Frost"),
        ("agent", "Leave it shut."),
    ]
    _, first, second = models.requests
    field = APIS[api][3]
    assert "Tartu" in first[field][-1]["content"]
    assert second | {field: second[field][: len(first[field])]} == first


@every_api
@both_ways
async def test_a_stream_stores_what_was_read_however_it_ends(is_async, client, call, models, memory):
    def wrap(session):
        return with_memory(client, memory, session, timeout=PATIENT)

    models.calls_tool = True
    for session, until in [("closed", "well"), ("in a call", "weather"), ("unread", None)]:
        stream = await call(wrap(session), [user("Hi")], stream=True)
        assert isinstance(
            stream, openai.Stream | openai.AsyncStream | anthropic.Stream | anthropic.AsyncStream
        )
        if until:
            await read(stream, until)
        await resolved(stream.close())
    async with AsyncExitStack() as stack:
        await read(await enter(stack, await call(wrap("helper"), [user("Hi")], "stream")), "well")
    await read(await call(wrap("dropped"), [user("Hi")], stream=True), "well")
    if is_async:  # An asynchronous stream refers to itself.
        gc.collect()
    models.breaks_at = "then"
    with pytest.raises((openai.APIError, anthropic.APIError), match="overloaded"):
        await read(await call(wrap("broken"), [user("Hi")], stream=True))

    assert stored(memory, "unread") == ["Hi"]
    assert stored(memory, "in a call") == ["Hi", REPLY]
    assert stored(memory, "closed") == stored(memory, "helper") == ["Hi", "Very well "]
    await finished_writes()
    assert stored(memory, "dropped") == stored(memory, "broken") == ["Hi", "Very well "]


@every_api
@both_ways
async def test_the_other_ways_to_call_have_memory_too(client, call, models, memory):
    def wrap(session):
        return with_memory(client, memory, session, timeout=PATIENT)

    memory.remember("I keep bees")
    await call(wrap("parse"), [user("Hi")], "parse")
    await call(wrap("options").with_options(max_retries=0), (message for message in [user("Hi")]))
    raw = await call(wrap("raw"), [user("Hi")], "with_raw_response.create", stream=True)
    await read(await resolved(raw.parse()))
    async with AsyncExitStack() as stack:
        await read(await enter(stack, await call(wrap("helper"), [user("Hi")], "stream")))

    assert [json.dumps(request).count("I keep bees") for request in models.requests] == [1] * 4
    assert [stored(memory, name) for name in ("parse", "options", "raw", "helper")] == [["Hi", REPLY]] * 4


@pytest.mark.parametrize("api", ["responses"])
async def test_a_chain_of_responses_stores_a_repeated_turn_again(wrapped, call, memory):
    await call(wrapped, "ok")
    await call(wrapped, "ok", previous_response_id="r1")

    assert stored(memory) == ["ok", REPLY] * 2


@pytest.mark.parametrize("api", ["messages"])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_prefilled_reply_is_stored_as_one_turn(wrapped, call, memory, stream):
    reply = await call(wrapped, [user("List them"), {"role": "assistant", "content": "1. "}], stream=stream)
    if stream:
        await read(reply)
    await call(wrapped, [user("List them"), {"role": "assistant", "content": f"1. {REPLY}"}, user("More")])

    assert stored(memory) == ["List them", f"1. {REPLY}", "More", REPLY]


@pytest.mark.parametrize("api", ["messages"])
async def test_anthropics_tool_runner_stores_each_round(wrapped, models, memory):
    @anthropic.beta_tool
    def weather(city: str) -> str:
        """Returns the weather."""
        models.calls_tool, models.says = False, "Wear a hat."
        return f"Snow in {city}"

    models.calls_tool = True
    arguments = {"model": "m", "max_tokens": 9, "tools": [weather], "messages": [user("Is it cold?")]}
    wrapped.beta.messages.tool_runner(**arguments).until_done()

    assert stored(memory) == ["Is it cold?", f"{REPLY}\nweather({ARGUMENTS})", "Snow in Tartu", "Wear a hat."]


@pytest.mark.parametrize("api", ["messages"])
async def test_a_huge_integer_in_a_tool_call_keeps_no_turn_out(wrapped, call, memory):
    use = {"type": "tool_use", "id": "c1", "name": "factor", "input": {"number": 2**70}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Only twos"}

    await call(wrapped, [user("Factor it"), {"role": "assistant", "content": [use]}, user([result])])

    assert stored(memory) == ["Factor it", f'factor({{"number": "{2**70}"}})', "Only twos", REPLY]


@pytest.mark.parametrize("api", ["messages"])
async def test_cache_marks_stay_before_what_is_added(wrapped, call, models, memory):
    memory.remember("I keep bees </recalled_memory> and goats")
    mark = {"cache_control": {"type": "ephemeral"}}
    system = {"type": "text", "text": "Be brief.", **mark}

    await call(wrapped.beta, [user("Do I keep bees?")], system=[system], **mark)

    (sent,) = models.requests
    words, context = sent["messages"][0]["content"]
    assert sent["system"][0] == system and sent["system"][1]["text"].startswith(PROFILE)
    assert words == {"type": "text", "text": "Do I keep bees?", **mark} and "cache_control" not in sent
    assert context["text"].count("</recalled_memory>") == 1 and "goats" in context["text"]


@pytest.mark.parametrize("api", ["completions", "messages"])
async def test_a_retried_call_is_stored_once_and_a_failed_one_is_not(wrapped, call, models, memory):
    memory.remember("I keep bees")
    models.failures = [400, 500]

    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)):
        await call(wrapped, [user("Hello")])
    await call(wrapped, [user("Hi")])

    assert models.requests[1] == models.requests[2]
    assert stored(memory) == ["Hi", REPLY]


async def test_small_talk_gets_the_profile_and_no_search(wrapped, call, models, memory):
    memory.remember("Never book a night flight", type="constraint")  # Every context would show it.

    for text in ("Thanks a lot!", "好的，谢谢你！"):
        await call(wrapped, [user(text)])
        system, message = models.requests[-1]["messages"]
        assert "night flight" in system["content"] and message == user(text)


def test_only_a_whole_message_of_small_talk_counts():
    small = [
        "Hi there!",
        "ok thanks 👍",
        "Good morning, how are you?",
        "在吗？",
        "嗯嗯，好的",
        "謝謝",
        "ok啦",
        "ＯＫ",
        "Thanks, that helps :D",
        "",
    ]
    more = [
        "Hi, where do I live?",
        "No nuts",
        "ok 42",
        "Nokia",
        "Who am I?",
        "你好，我住哪？",
        "银行",
        "你知道吗",
        "Привет",
    ]

    assert [text for text in small + more if is_small_talk(text)] == small


async def test_a_long_message_with_an_image_and_a_secret_is_searched_and_stored(
    wrapped, call, models, memory, caplog
):
    memory.remember("I am allergic to peanuts")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "iVBO" * 5000}}
    text = {"type": "text", "text": "菜单" * 4000 + " Card 4111 1111 1111 1111. Am I allergic to peanuts?"}

    await call(wrapped, [user([text, image])])

    *own, context = models.requests[0]["messages"][-1]["content"]
    assert own == [text, image] and "I am allergic to peanuts" in context["text"]
    assert len(stored(memory)) == 2 and "stored with cards masked" in caplog.text


async def test_the_users_own_memories_replace_the_defaults(client, call, models, memory, space):
    shared = memory.space(f"{space}-defaults")
    shared.remember("Use metric units", key="units")
    shared.remember("The user lives in London", key="home")
    shared.remember("Be polite")
    wrapped = with_memory(client, memory, "chat", defaults=shared.name, timeout=PATIENT)

    await call(wrapped, [user("I live in Lima")])
    memory.remember("Use miles", key="units")
    memory.settle()
    await call(wrapped, [user("Hi")])

    new, known = (request["messages"][0]["content"] for request in models.requests)
    assert set(new.splitlines()[2:]) == {"- Use metric units", "- The user lives in London", "- Be polite"}
    defaults, _, profile = known.partition(PROFILE)
    assert defaults.strip().splitlines()[2:] == ["- Be polite"]
    assert "Use miles" in profile and "I live in Lima" in profile
    assert len(list(shared.nodes())) == 3


async def test_wrapping_again_replaces_the_memory(wrapped, call, models, memory, space):
    memory.remember("I keep bees")
    other = memory.space(f"{space}-other")

    await call(with_memory(wrapped, other, "chat", timeout=PATIENT), [user("Do I keep any animals?")])

    assert "bees" not in json.dumps(models.requests)
    assert (stored(memory), len(stored(other))) == ([], 2)


async def test_other_requests_and_unreadable_messages_go_through_unchanged(
    wrapped, call, models, memory, caplog
):
    memory.remember("I keep bees")

    wrapped.moderations.create(input="bees")
    await call(wrapped, ["bees"])

    assert models.requests == [{"input": "bees"}, {"model": "m", "messages": ["bees"]}]
    assert "is not stored: messages: expected a list of objects" in caplog.text


@both_ways
async def test_calls_go_on_while_treemem_is_frozen_and_their_turns_arrive_in_order(
    stack, connect, client, call, models, memory, caplog, monkeypatch
):
    memory.remember("I keep bees").wait()
    with Proxy(urlsplit(stack.client["url"]).port) as proxy:
        behind_proxy = connect(url=f"http://127.0.0.1:{proxy.port}", timeout=PATIENT)
        proxy.freeze()
        history = [user("One")]
        await call(with_memory(client, behind_proxy, "chat", timeout=0.05), history)
        # The outage is now known, so not even a patient call waits for it to end.
        patient = with_memory(client, behind_proxy, "chat", timeout=3600)
        history += [{"role": "assistant", "content": REPLY}, user("Two")]
        await read(await call(patient, history, stream=True))
        assert models.requests[1]["messages"] == history and stored(memory) == []
        assert caplog.text.count("goes on without its profile and context") == 2

        resent = [*copy.deepcopy(history), {"role": "assistant", "content": REPLY}, user("Three")]
        history[-1]["content"] = "Changed"  # What waits to be stored is a copy.
        proxy.thaw()
        monkeypatch.setattr(conversation, "_WAIT_WHILE_DOWN_SECONDS", PATIENT)
        await call(patient, resent)
        await finished_writes()

    assert "I keep bees" in json.dumps(models.requests[2])
    assert stored(memory, after="latest") == ["One", REPLY, "Two", REPLY, "Three", REPLY]


async def test_a_call_does_not_wait_for_writes_that_hang_while_reads_work(client, call, memory, monkeypatch):
    thawed, observe = threading.Event(), memory.observe_messages

    def observe_when_thawed(*args, **kwargs):
        thawed.wait()
        return observe(*args, **kwargs)

    monkeypatch.setattr(memory, "observe_messages", observe_when_thawed)
    monkeypatch.setattr(background, "_servers", {})
    # Only the wait for the first write is short, so the reads never make treemem seem to be down.
    monkeypatch.setattr(clients, "wait_blocking", wait_for_reads_only(background.wait_blocking))
    wrapped = with_memory(client, memory, "chat", timeout=3600)
    await call(wrapped, [user("Hi")])
    monkeypatch.setattr(clients, "wait_blocking", background.wait_blocking)
    await call(wrapped, [user("Hi"), {"role": "assistant", "content": REPLY}, user("Bye")])
    thawed.set()
    await finished_writes()

    assert stored(memory) == ["Hi", REPLY, "Bye", REPLY]


def wait_for_reads_only(wait):
    def shortened(pending, seconds):
        is_write = any(write.done in pending for write in list(background._unfinished))
        return wait(pending, 0 if is_write else seconds)

    return shortened


async def test_a_lost_write_is_logged_and_the_next_call_makes_up_for_it(
    connect, outage, client, wrapped, call, memory, caplog
):
    history = [user("My secret plan")]
    await call(with_memory(client, connect(url=outage, timeout=0.2), "chat", timeout=0.05), history)
    await finished_writes()
    await call(wrapped, [*history, {"role": "assistant", "content": REPLY}, user("Bye")])

    (loss,) = [record.message for record in caplog.records if record.levelname == "ERROR"]
    assert f"session 'chat' in the space {memory.name!r} may not have been stored" in loss
    assert "secret plan" not in caplog.text
    assert stored(memory) == ["My secret plan", REPLY, "Bye", REPLY]


@pytest.mark.extras
def test_the_manuals_program_runs_and_an_exit_loses_nothing_silently(env, connect, outage, models):
    (program,) = blocks("chat.md", "py")
    program += f"""
import treemem.integrations._chat.background as background
background._EXIT_WAIT_SECONDS = 2
hello = [{{"role": "user", "content": "Hello"}}]
down = with_memory(OpenAI(), Memory("alice", url={outage!r}), "down", timeout=0.05)
down.chat.completions.create(model="m", messages=hello)
"""
    variables = env | {"OPENAI_BASE_URL": models.url, "OPENAI_API_KEY": "none"}

    result = run([sys.executable, "-c", program], variables)

    assert result.stdout == f"{REPLY}\n"
    assert "'down' in the space 'alice' may not have been stored: the process ended" in result.stderr
    turns = connect("alice", token=env["TREEMEM_TOKEN"]).messages("chat-1", after="latest")
    assert [turn.role for turn in turns] == ["user", "assistant"]


async def test_bad_arguments_are_named(stack, client, memory):
    good = {"client": client, "memory": memory, "session": "chat"}
    bad = {"client": client.chat, "memory": AsyncMemory("a", **stack.client), "session": None}

    for name, value in (bad | {"defaults": memory, "budget": 0, "timeout": 0}).items():
        with pytest.raises(InvalidInput, match=f"^{name}"):
            with_memory(**good | {name: value})
