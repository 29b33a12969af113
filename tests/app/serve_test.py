"""What `gannet serve` refuses, and how it holds up."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tests.app.program import GANNET, model
from tests.app.server import CALLS, CHAT, HELLO, TOOLS, ServerTest

SHORT = {"messages": HELLO, "max_tokens": 2}
ENDLESS = {"messages": HELLO, "ignore_eos": True}


class Guards(ServerTest):
    def status_of(self, request: bytes) -> int:
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall(request)
            return int(connection.makefile("rb").readline().split()[1])

    def test_another_address_needs_a_key(self) -> None:
        self.assert_refused(2, "needs --api-key", "serve", "--host", "0.0.0.0")
        self.assert_refused(2, "no key", "serve", "--api-key", "")
        self.assert_refused(2, "no key", "serve", "--api-key-file", self.write("keys", b"# a\n \n"))

    def test_keys_come_from_a_file_as_people_save_it(self) -> None:
        self.serve("--api-key-file", self.write("keys", b"\xef\xbb\xbfone \r\n# note\r\ntwo\r\n"))
        self.ask("/health")
        self.ask(CHAT, SHORT, Authorization="Bearer one")
        self.ask(CHAT, SHORT, X_Api_Key="two")
        for path in ("/v1/models", "/metrics", "/v1/models/health"):
            self.ask(path, status=401)
        for key in ("", "on", "one two", "# note"):
            self.ask(CHAT, SHORT, 401, Authorization=f"Bearer {key}")

    def test_web_pages_are_refused_unless_listed(self) -> None:
        self.serve("--cors-origins", "https://mine.example")
        for host in ("localhost", "LocalHost:80", "127.0.0.2:1", "[::1]:9931"):
            self.ask("/health", Host=host)
        for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:1", ""):
            self.ask("/health", status=403, Host=host)
        for origin in ("https://evil.example", "null", "https://mine.example.evil.example"):
            self.ask(CHAT, SHORT, 403, Origin=origin)
        response = self.send(CHAT, SHORT, Origin="https://mine.example").getresponse()
        self.assertEqual(response.headers["Access-Control-Allow-Origin"], "https://mine.example")
        self.ask(CHAT, SHORT, 415, Content_Type="text/plain")
        self.ask(CHAT, SHORT, Content_Type="Application/JSON; charset=utf-8")

    def test_limits_of_http(self) -> None:
        self.serve("--timeout", "1")
        head = b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n"
        head += b"Content-Type: application/json\r\n"
        cases = {
            head + b"Content-Length: 33554433\r\n\r\n": 413,
            head + b"Transfer-Encoding: chunked\r\n\r\n2000001\r\n": 413,
            head + b"X: " + b"x" * 70000 + b"\r\n\r\n": 431,
            head + b"Content-Length: 9\r\n\r\n{": 408,
            head + b"Content-Length: 9\r\nExpect: 100-continue\r\n\r\n": 100,
            b"\x16\x03\x01 hello\r\n\r\n": 400,
            b"GET /../etc/passwd HTTP/1.1\r\nHost: localhost\r\n\r\n": 404,
            b"GET /v1/completions HTTP/1.1\r\nHost: localhost\r\n\r\n": 405,
        }
        for request, status in cases.items():
            self.assertEqual(self.status_of(request), status, request[:200])

    def test_a_bad_request_is_told_its_fault(self) -> None:
        self.serve()
        image = [{"type": "image_url", "image_url": {"url": "file:///etc/passwd"}}]
        outside = {"type": "json_schema", "json_schema": {"schema": {"$ref": "file:///a.json"}}}
        cases: list[tuple[Any, str]] = [
            (b"{", "not valid JSON"),
            (b'{"messages": "\xff"}', "not valid JSON"),
            (b"[" * 65, "nests too deeply"),
            ({str(key): 0 for key in range(30000)}, "too many members"),
            ([], "should be an object"),
            ({}, "messages should be a list"),
            ({"messages": [{"role": "bird"}]}, r"messages\[0\].role is"),
            ({"messages": [{"role": "user", "content": image}]}, "text alone"),
            (SHORT | {"n": 17}, "n should be a whole number from 1 to 16"),
            (SHORT | {"temperature": "hot"}, "temperature should be a number"),
            (SHORT | {"logit_bias": {"263": 1}}, "no token"),
            (SHORT | {"tool_choice": "required"}, "there are no tools"),
            (SHORT | {"tools": TOOLS * 2}, "a second tool"),
            (SHORT | {"response_format": outside}, "cannot use the JSON schema"),
        ]
        for body, message in cases:
            self.assertRegex(self.ask(CHAT, body, 400)["error"]["message"], message)

    def test_no_prompt_is_logged_and_no_path_is_told(self) -> None:
        self.serve("-v", "-m", model("raises"), "--api-key", "sesame")
        body = {"messages": [{"role": "user", "content": "albatross"}]}
        error = self.ask(CHAT + "?albatross", body, 400, X_Api_Key="sesame")["error"]
        self.assertRegex(error["message"], "^the chat template failed")
        self.ask("/v1/completions", {"prompt": "albatross", "max_tokens": 1}, X_Api_Key="sesame")
        self.server.terminate()
        log = self.server.communicate()[1].decode()
        self.assertIn("/v1/completions: 200", log)
        self.assertNotRegex(log, "albatross|sesame")


class Load(ServerTest):
    def test_a_disconnect_cancels_its_request(self) -> None:
        self.serve()
        for streams in (False, True):
            connection = self.send(CHAT, ENDLESS | {"stream": streams})
            self.await_running(1)
            connection.close()
            self.await_running(0)

    def test_a_reader_that_takes_nothing_stalls_no_one(self) -> None:
        self.serve()
        self.send(CHAT, ENDLESS | {"stream": True, "logprobs": True, "top_logprobs": 20})
        self.await_running(1)
        usage = self.ask(CHAT, ENDLESS | {"max_tokens": 3000})["usage"]
        self.assertEqual(usage["completion_tokens"], 3000)

    def test_a_shared_system_prompt_is_evaluated_once(self) -> None:
        self.serve("-m", model("hybrid"))
        system = {"role": "system", "content": "x" * 2000}

        def cached(number: int) -> Any:
            messages = [system, {"role": "user", "content": f"{number} birds"}]
            usage = self.ask(CHAT, {"messages": messages, "max_tokens": 2})["usage"]
            return usage["prompt_tokens_details"]["cached_tokens"]

        counts = [cached(0), *ThreadPoolExecutor(32).map(cached, range(1, 100))]
        self.assertEqual([count >= 2000 for count in counts], [False] + [True] * 99)
        self.assertLess(self.metric("prompt_tokens_evaluated_total"), 2000 + 100 * 30)

    def test_sigterm_finishes_what_is_in_hand(self) -> None:
        self.serve()
        idle = self.send("/health")
        idle.getresponse().read()
        response = self.send(CHAT, ENDLESS | {"max_tokens": 4000, "stream": True}).getresponse()
        self.server.terminate()
        self.assertRegex(response.read().decode(), r'"length".*\n\ndata: \[DONE\]\n\n\Z')
        self.assertEqual(self.server.wait(10), 0)

    def test_a_second_signal_cancels_it(self) -> None:
        self.serve()
        self.send(CHAT, ENDLESS)
        self.await_running(1)
        self.server.terminate()
        self.server.send_signal(signal.SIGINT)
        self.assertEqual(self.server.wait(10), 130)

    def test_it_stands_in_for_llama_server(self) -> None:
        os.symlink(GANNET, link := self.folder / "llama-server")
        flags = ["--jinja", "-np", "2", "--metrics", "--embeddings", "--ctx-checkpoints", "8"]
        self.serve(*flags)
        _, err = self.gannet(*flags, "--port", str(self.port), code=1, program=str(link))
        self.assertIn(f"cannot listen on 127.0.0.1, port {self.port}", err)


class Calls(ServerTest):
    def test_an_open_call_is_held_to_the_tool(self) -> None:
        self.serve(*self.parrot("control:<tool_call>", "nonsense"))
        schema = {"properties": {"n": {"const": 3}}, "required": ["n"]}
        tools = [{"function": {"name": "count", "parameters": schema}}]
        body = {"messages": HELLO, "tools": tools, "parallel_tool_calls": False}
        (call,) = self.ask(CHAT, body)["choices"][0]["message"]["tool_calls"]
        self.assertEqual(call["function"], {"name": "count", "arguments": '{"n":3}'})

    def test_a_call_ends_reasoning(self) -> None:
        self.serve(*self.parrot(*CALLS[:2], *CALLS[4:]))
        message = self.ask(CHAT, {"messages": HELLO, "tools": TOOLS})["choices"][0]["message"]
        self.assertEqual((message["reasoning_content"], message["content"]), ("Hm.", None))
        self.assertEqual(len(message["tool_calls"]), 1)

    def test_a_call_that_is_cut_short_fails_no_later_request(self) -> None:
        self.serve(*self.parrot(*CALLS))
        choice = self.ask(CHAT, {"messages": HELLO, "tools": TOOLS, "max_tokens": 7})["choices"][0]
        self.assertEqual(choice["finish_reason"], "length")
        self.assertNotIn("tool_calls", choice["message"])
        broken = {"id": "a", "function": {"name": "weather", "arguments": '{"city": '}}
        history = [*HELLO, {"role": "assistant", "tool_calls": [broken]}, *HELLO]
        self.ask(CHAT, {"messages": history, "tools": TOOLS})

    def test_run_and_chat_carry_calls_and_results(self) -> None:
        flags = [*self.parrot(*CALLS), "--tools", self.write("t", json.dumps(TOOLS).encode())]
        text, line = self.gannet("run", *flags, "-p", "Hello")[0].splitlines()
        self.assertEqual((text, json.loads(line)["function"]["name"]), ("Asking.", "weather"))

        self.gannet("chat", *flags, stdin=b"Hello\n/result Rain\n/save chat.json\n")
        saved = json.loads((self.folder / "chat.json").read_bytes())
        _, called, result, _ = saved["messages"]
        self.assertEqual(result["tool_call_id"], called["tool_calls"][0]["id"])
        again = ["run", *flags[:2], "--messages", "chat.json", "-p", "More", "--verbose-prompt"]
        pieces = [line.partition(" -> '")[2][:-1] for line in self.gannet(*again)[1].split("\n")]
        self.assertRegex("".join(pieces), '"parameters".*<tool_call>.*"Oslo".*toolRain.*More')
