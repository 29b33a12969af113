"""The `openai` and `anthropic` packages, against `gannet serve`."""

import json
import math
import os
import unittest
from typing import Any

from tests.app.server import CALLS, HELLO, SCHEMA, THINKS, TOOLS, ServerTest

try:
    import anthropic
    import openai
except ImportError:
    if "GANNET_REQUIRE_CLIENTS" in os.environ:
        raise
    raise unittest.SkipTest("the clients are not installed: run scripts/setup clients") from None


class ClientTest(ServerTest):
    def client(self, kind: Any, path: str, *flags: str) -> Any:
        url = self.serve("--api-key", "secret", *flags) + path
        package = openai if kind is openai.OpenAI else anthropic
        direct = package.DefaultHttpxClient(trust_env=False)
        client = kind(base_url=url, api_key="secret", max_retries=0, http_client=direct)
        return self.enterContext(client)


class OpenAi(ClientTest):
    def connect(self, *flags: str) -> Any:
        return self.client(openai.OpenAI, "/v1", *flags)

    def chats(self, client: Any, **options: Any) -> list[Any]:
        """The same request's result, whole and put together from its stream."""
        request = {"model": "any", "messages": HELLO} | options
        whole = client.chat.completions.create(**request)
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        usage = {"include_usage": True}
        for chunk in client.chat.completions.create(**request, stream=True, stream_options=usage):
            state.handle_chunk(chunk)
        return [whole, state.current_completion_snapshot]

    def test_models(self) -> None:
        client = self.connect("-a", "bird")
        self.assertEqual([model.id for model in client.models.list()], ["bird"])
        self.assertEqual(client.models.retrieve("bird").owned_by, "gannet")

    def test_chat_has_reasoning_apart_and_counts_cached_tokens(self) -> None:
        whole, streamed = self.chats(self.connect(*self.parrot(*THINKS)), n=2)
        for result in (whole, streamed):
            self.assertEqual([choice.index for choice in result.choices], [0, 1])
            for choice in result.choices:
                self.assertEqual(choice.message.content, "Good daéy")
                self.assertEqual(choice.message.reasoning_content, "Hm.")
                self.assertEqual(choice.finish_reason, "stop")
            self.assertEqual((result.usage.prompt_tokens, result.usage.completion_tokens), (23, 14))
        self.assertEqual(whole.usage.prompt_tokens_details.cached_tokens, 0)
        self.assertEqual(streamed.usage.prompt_tokens_details.cached_tokens, 22)

    def test_chat_limits_and_stops(self) -> None:
        client = self.connect(*self.parrot(*THINKS))
        cases: list[tuple[dict[str, Any], str, str]] = [
            ({"max_completion_tokens": 4}, "Good ", "length"),
            ({"stop": "aé"}, "Good d", "stop"),
        ]
        for options, text, reason in cases:
            for result in self.chats(client, **options):
                choice = result.choices[0]
                self.assertEqual((choice.message.content, choice.finish_reason), (text, reason))

    def test_chat_calls_a_tool_and_takes_its_result(self) -> None:
        client = self.connect(*self.parrot(*CALLS))
        for result in self.chats(client, tools=TOOLS):
            message = result.choices[0].message
            self.assertEqual(result.choices[0].finish_reason, "tool_calls")
            self.assertEqual(message.content, "Asking.")
            (call,) = message.tool_calls
            self.assertEqual(call.function.name, "weather")
            self.assertEqual(json.loads(call.function.arguments), {"city": "Oslo"})
        history = [*HELLO, message, {"role": "tool", "tool_call_id": call.id, "content": "Rain"}]
        later = client.chat.completions.create(model="any", messages=history, tools=TOOLS)
        self.assertGreater(later.usage.prompt_tokens, result.usage.prompt_tokens + 60)

    def test_a_random_model_is_held_to_a_tool_or_a_format(self) -> None:
        client = self.connect()
        schema = SCHEMA | {"properties": {"city": {"enum": ["Oslo", "Bergen"]}}}
        tools = [{"type": "function", "function": {"name": n, "parameters": schema}} for n in "ab"]
        choice = {"type": "function", "function": {"name": "b"}}
        for result in self.chats(client, tools=tools, tool_choice=choice):
            (call,) = result.choices[0].message.tool_calls
            self.assertEqual(call.function.name, "b")
            self.assertIn(json.loads(call.function.arguments)["city"], ["Oslo", "Bergen"])
        wanted = {"type": "json_schema", "json_schema": {"name": "place", "schema": schema}}
        for result in self.chats(client, response_format=wanted):
            self.assertIn(json.loads(result.choices[0].message.content)["city"], ["Oslo", "Bergen"])

    def test_chat_scores_its_tokens(self) -> None:
        client = self.connect(*self.parrot("Good ", "daé", "y"))
        for result in self.chats(client, logprobs=True, top_logprobs=2):
            scores = result.choices[0].logprobs.content
            self.assertEqual([bytes(s.bytes).decode() for s in scores], ["Good ", "daé", "y"])
            best, second = scores[0].top_logprobs
            self.assertEqual(best.token, "Good ")
            # The parrot's logits are 10 times its normed one-hot row, and else 0.
            self.assertAlmostEqual(best.logprob - second.logprob, 10 * math.sqrt(32), delta=0.05)

    def test_completions(self) -> None:
        create = self.connect(*self.parrot("Good ", "daé", "y")).completions.create
        whole = create(model="any", prompt=["ab", [99]], echo=True, logprobs=1, max_tokens=2)
        self.assertEqual([choice.text for choice in whole.choices], ["abGood daé", "cGood daé"])
        scores = whole.choices[0].logprobs
        self.assertEqual(scores.tokens, ["a", "b", "Good ", "daé"])
        self.assertEqual(scores.text_offset, [0, 1, 2, 7])
        self.assertEqual([s and round(s) for s in scores.token_logprobs], [None, -57, 0, 0])
        chunks = [chunk.choices[0] for chunk in create(model="any", prompt="ab", stream=True)]
        self.assertEqual("".join(chunk.text for chunk in chunks), "Good daéy")
        self.assertEqual(chunks[-1].finish_reason, "stop")

    def test_embeddings(self) -> None:
        create = self.connect().embeddings.create
        packed = create(model="any", input=["a bird", "<|im_end|>"])
        plain = create(model="any", input="a bird", encoding_format="float")
        self.assertEqual(packed.usage.prompt_tokens, 16)
        self.assertEqual(packed.data[0].embedding, plain.data[0].embedding)
        self.assertNotEqual(packed.data[0].embedding, packed.data[1].embedding)
        self.assertAlmostEqual(math.hypot(*plain.data[0].embedding), 1, places=5)

    def test_responses(self) -> None:
        responses = self.connect(*self.parrot(*CALLS)).responses
        tools = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
        request = {"model": "any", "instructions": "Be brief", "input": "Hello", "tools": tools}
        with responses.stream(**request) as stream:
            deltas = [event.delta for event in stream if event.type.endswith(".delta")]
            streamed = stream.get_final_response()
        self.assertEqual(deltas, ["Hm.", "Asking.", '{"city":"Oslo"}'])
        for result in (streamed, responses.create(**request)):
            thought, _, call = result.output
            self.assertEqual((result.status, result.output_text), ("completed", "Asking."))
            self.assertEqual(thought.content[0].text, "Hm.")
            self.assertEqual((call.name, call.arguments), ("weather", '{"city":"Oslo"}'))
        answer = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain"}
        later = responses.create(**request | {"input": [*HELLO, *result.output, answer]})
        self.assertGreater(later.usage.input_tokens, result.usage.input_tokens + 60)
        self.assertEqual(responses.create(**request, max_output_tokens=2).status, "incomplete")
        with self.assertRaisesRegex(openai.BadRequestError, "stores nothing"):
            responses.create(**request, previous_response_id=result.id)

    def test_errors(self) -> None:
        client = self.connect("-c", "16")
        with self.assertRaises(openai.BadRequestError) as caught:
            client.chat.completions.create(model="any", messages=HELLO, stream=True)
        self.assertEqual(caught.exception.code, "context_length_exceeded")
        with self.assertRaises(openai.AuthenticationError):
            client.with_options(api_key="secreT").models.list()


class Anthropic(ClientTest):
    def connect(self, *flags: str) -> Any:
        return self.client(anthropic.Anthropic, "", *flags).messages

    def both(self, messages: Any, **options: Any) -> list[Any]:
        request = {"model": "any", "max_tokens": 100, "messages": HELLO} | options
        with messages.stream(**request) as stream:
            return [stream.get_final_message(), messages.create(**request)]

    def test_thinks_calls_a_tool_and_takes_its_result(self) -> None:
        messages = self.connect(*self.parrot(*CALLS))
        options = {"tools": [{"name": "weather", "input_schema": SCHEMA}]}
        for result in self.both(messages, thinking={"type": "adaptive"}, **options):
            thought, text, call = result.content
            self.assertEqual((thought.thinking, text.text), ("Hm.", "Asking."))
            self.assertEqual((call.name, call.input), ("weather", {"city": "Oslo"}))
            self.assertEqual((result.stop_reason, result.usage.output_tokens), ("tool_use", 10))
        answer = {"type": "tool_result", "tool_use_id": call.id, "content": "Rain"}
        history = [*HELLO, {"role": "assistant", "content": result.content}]
        history.append({"role": "user", "content": [answer]})
        first = messages.count_tokens(model="any", messages=HELLO, **options).input_tokens
        self.assertEqual(first, result.usage.input_tokens + result.usage.cache_read_input_tokens)
        later = messages.count_tokens(model="any", messages=history, **options).input_tokens
        self.assertGreater(later, first + 60)

    def test_stop_reasons(self) -> None:
        messages = self.connect(*self.parrot("Good ", "daé", "y"))
        cases: list[tuple[dict[str, Any], tuple[str, str, str | None]]] = [
            ({}, ("Good daéy", "end_turn", None)),
            ({"max_tokens": 1}, ("Good ", "max_tokens", None)),
            ({"stop_sequences": ["y", "aé"]}, ("Good d", "stop_sequence", "aé")),
        ]
        for options, expected in cases:
            for got in self.both(messages, **options):
                self.assertEqual((got.content[0].text, got.stop_reason, got.stop_sequence), expected)

    def test_the_billing_line_does_not_defeat_the_cache(self) -> None:
        messages = self.connect()
        for number in "12":
            lines = [f"x-anthropic-billing-header: {number}", "Be brief"]
            system = [{"type": "text", "text": line} for line in lines]
            result = messages.create(model="any", max_tokens=1, messages=HELLO, system=system)
        self.assertEqual(result.usage.input_tokens, 1)

    def test_a_long_prompt_is_refused_in_its_words(self) -> None:
        with self.assertRaisesRegex(anthropic.BadRequestError, "too long: 24 tokens > 16 maximum"):
            self.connect("-c", "16").create(model="any", max_tokens=1, messages=HELLO)
