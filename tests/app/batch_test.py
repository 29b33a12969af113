"""`gannet batch`."""

import json
import time
from typing import Any

from tests.app.program import ProgramTest

LETTERS = ["--grammar", "root ::= [a-z]{6}", "--temp", "0"]


def lines_of(*records: Any) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


class Batch(ProgramTest):
    def results(self, stdin: bytes, *flags: str, code: int = 0) -> list[Any]:
        out = self.gannet("batch", *LETTERS, *flags, stdin=stdin, code=code)[0]
        return [json.loads(line) for line in out.splitlines()]

    def test_each_form_gets_the_answer_that_run_gives(self) -> None:
        expected = self.reply(*LETTERS, "-sys", "Be brief", "-p", "Name it\n\nBird")
        messages = [{"role": "user", "content": "Bird"}]
        request = {"custom_id": "c", "url": "/v1/chat/completions", "body": {"messages": messages}}
        flags = ["-sys", "Be brief", "-p", "Name it"]
        records = lines_of({"id": 7, "prompt": "Bird"}, {"messages": messages}, request)
        first, second, third = self.results(records, *flags)
        (plain,) = self.results(b"Bird\n", "--lines", *flags)
        for result in (first, second, plain):
            self.assertEqual(result["text"], expected["text"])
            self.assertEqual(result["prompt_tokens"], expected["prompt_tokens"])
        self.assertEqual((first["id"], third["custom_id"], third["error"]), (7, "c", None))
        choice = third["response"]["body"]["choices"][0]
        self.assertEqual(choice["message"]["content"], expected["text"])

    def test_results_keep_the_order_of_the_input(self) -> None:
        records = [{"id": i, "prompt": "a", "max_tokens": 1 + (600 - i) % 5} for i in range(600)]
        results = self.results(lines_of(*records), code=4)
        self.assertEqual([(r["line"], r["id"]) for r in results], [(i + 1, i) for i in range(600)])
        self.assertEqual([len(r["text"]) for r in results], [r["max_tokens"] for r in records])

    def test_a_bad_line_harms_no_other(self) -> None:
        good = lines_of({"prompt": "a"})
        bad = [b"{\n", b'{"prompt": "\xff"}\n', b"{}\n", lines_of({"id": 1, "prompt": "a" * 99})]
        results = self.results(good + b"".join(bad) + b"\n" + good, "-c", "64", code=1)
        self.assertEqual([r["line"] for r in results if "error" in r], [2, 3, 4, 5])
        self.assertEqual(results[4]["error"]["code"], "context_length_exceeded")
        self.assertEqual((results[5]["line"], results[5]["text"]), (7, results[0]["text"]))

    def test_a_file_as_people_save_it_gives_the_same_results(self) -> None:
        def texts(content: bytes) -> list[Any]:
            return [(r["key"], r["text"]) for r in self.results(content, "--lines")]

        expected = texts(b"one\ntwo\n")
        for content in (b"\xef\xbb\xbfone\r\ntwo\r\n", b"one\rtwo", b"\none\n \ntwo\n\n"):
            self.assertEqual(texts(content), expected)
        self.assert_refused(1, "UTF-", "batch", "--lines", stdin="one\n".encode("utf-16"))

    def test_a_killed_job_goes_on(self) -> None:
        records = b"".join(b"bird %d\n" % i for i in range(40))
        output = self.folder / "out"
        job = self.start("batch", *LETTERS, "--lines", "-o", "out")
        assert job.stdin
        job.stdin.write(b"".join(records.splitlines(True)[:10]))
        job.stdin.flush()
        while not output.exists() or output.read_bytes().count(b"\n") < 10:
            self.assertIsNone(job.poll())
            time.sleep(0.02)
        self.assert_refused(1, "another job", "batch", "--lines", "-o", "out", stdin=records)
        job.kill()
        job.wait()
        kept = output.read_bytes()[:-20]
        output.write_bytes(kept)

        self.results(records, "--lines", "-o", "out")
        whole = output.read_bytes()
        self.assertTrue(whole.startswith(kept[: kept.rindex(b"\n")]))
        self.assertEqual([json.loads(line)["line"] for line in whole.splitlines()], [*range(1, 41)])
        self.results(records, "--lines", "-o", "out")
        self.assertEqual(output.read_bytes(), whole)

    def test_another_file_is_never_written_over(self) -> None:
        self.results(b"one\n", "--lines", "-o", "out")
        earlier = (self.folder / "out").read_bytes()
        cases = [(earlier, b"two\n", ""), (earlier, b"one\n", "Other"), (b"notes", b"one\n", "")]
        for content, records, instruction in cases:
            flags = [*LETTERS, "--lines", "-p", instruction, "-o", self.write("out", content)]
            self.assert_refused(1, "left as it is", "batch", *flags, stdin=records)
            self.assertEqual((self.folder / "out").read_bytes(), content)

    def test_it_ends_when_its_reader_goes(self) -> None:
        job = self.start("batch", *LETTERS, "--lines")
        assert job.stdin and job.stdout
        job.stdout.close()
        job.stdin.write(b"one\n")
        job.stdin.flush()
        self.assertEqual(job.wait(30), 0)

    def test_bench_times_streams(self) -> None:
        flags = ["-m", self.environment["LLAMA_ARG_MODEL"], "-p", "8", "-n", "4", "-r", "1"]
        rows = json.loads(self.gannet("bench", *flags, "-np", "1,20", "-o", "json")[0])
        shapes = [(row["n_parallel"], row["n_depth"], row["n_gen"]) for row in rows]
        self.assertEqual(shapes, [(1, 8, 4), (20, 8, 4)])
        self.assertAlmostEqual(rows[1]["avg_ts"] * rows[1]["avg_ns"] / 1e9, 80, places=1)
