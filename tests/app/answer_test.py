"""Exit code 0 means a whole answer, with no reasoning in it."""

import json
import unittest

from tests.app.parrot import CHATML, parrot
from tests.app.program import ProgramTest, saying

THOUGHT = ("<think>", "Hm", "</think>", "Four.")


class Answers(ProgramTest):
    def says(self, *pieces: str, template: str = CHATML) -> list[str]:
        return ["-m", self.write("parrot.gguf", parrot(*pieces, template=template)), "-p", "Q"]

    def assert_incomplete(self, why: str, *flags: str) -> None:
        self.assertRegex(self.gannet("run", *flags, code=4)[1], f"gannet: .*{why}")
        self.assertRegex(self.reply(*flags)["fault"], why)

    def test_a_constrained_answer_that_is_cut_exits_with_4(self) -> None:
        for flags, why in (
            (["-n", "3"], r"\(-n\)"),
            (["-n", "0"], r"\(-n\)"),
            (["-r", "cd"], r"\(-r\)"),
            (["-c", "23"], r"\(-c\)"),
        ):
            self.assert_incomplete(f"cut short.*{why}", "-p", "Hi", *saying("abcdef"), *flags)
        self.assertEqual(self.reply("-p", "Hi", *saying("abc"), "-n", "1")["stop_reason"], "length")

    def test_a_limit_that_cuts_nothing_off_is_no_fault(self) -> None:
        self.assertEqual(self.gannet("run", "-p", "Hi", *saying("abc"), "-n", "3")[0], "abc\n")
        self.assert_incomplete("cut short", "-p", "Hi", "--grammar", 'root ::= "a"+', "-n", "1")

    def test_a_piped_chat_exits_with_4_too(self) -> None:
        out, _ = self.gannet("chat", *saying("abc"), "-n", "2", stdin=b"One\nTwo\n", code=4)
        self.assertEqual(out, "ab\nab\n")

    def test_an_answer_that_breaks_its_schema_exits_with_4(self) -> None:
        schema = {"items": {"type": "integer"}, "type": "array", "minItems": 2, "maxItems": 2}
        flags = ["run", *self.says("[1,1]"), "-j"]
        self.assertEqual(self.gannet(*flags, json.dumps(schema))[0], "[1,1]\n")
        flags.append(json.dumps(schema | {"uniqueItems": True}))
        self.assertIn("uniqueItems", self.gannet(*flags, code=4)[1])
        reply = json.loads(self.gannet(*flags, "--json", code=4)[0])
        self.assertEqual(reply["stop_reason"], "invalid")

    def test_a_reply_that_ends_in_its_reasoning_exits_with_4(self) -> None:
        for limit in "123":
            self.assert_incomplete(r"in its reasoning.*\(-n\)", *self.says(*THOUGHT), "-n", limit)
        self.assert_incomplete("in its reasoning.*the model ended", *self.says("<think>", "Hm"))
        self.assert_incomplete("in its reasoning", *self.says("Hm", template=CHATML + "<think>"))
        self.assertEqual(self.gannet("run", *self.says(*THOUGHT), "-n", "4")[0], "Four.\n")

    def test_a_constraint_leaves_reasoning_on(self) -> None:
        for pieces in (
            THOUGHT,
            ("\n\n", "<th", "ink>", "Hm", "</thi", "nk>junk", " \n", "Four."),
            ("control:[THINK]", "Hm", "control:[/THINK]", "Four."),
        ):
            for flags in (saying("Four."), ["--grammar", "root ::= .*"]):
                reply = self.reply(*self.says(*pieces), *flags)
                self.assertEqual((reply["reasoning"], reply["text"].strip()), ("Hm", "Four."))
        reply = self.reply(*self.says(*THOUGHT), *saying("Four."), "--reasoning", "off")
        self.assertEqual((reply["reasoning"], reply["text"]), ("", "Four."))

    def test_a_constrained_answer_is_exact_after_any_opening(self) -> None:
        for pieces, answer in (
            (("<th", "ree"), "Four."),  # It only looked like a tag.
            (("<th", "ree"), "<three"),
            (("\n\n", "Four."), "Four."),
            (THOUGHT, " Four."),
            (THOUGHT, "<think>Hm</think>Four."),  # The grammar describes the whole reply.
        ):
            self.assertEqual(self.reply(*self.says(*pieces), *saying(answer))["text"], answer)

    def test_reasoning_may_have_other_tags(self) -> None:
        for start, end in (("[THINK]", "[/THINK]"), ("<seed:think>", "</seed:think>")):
            reply = self.reply(*self.says(f"control:{start}", "Hm", f"control:{end}", "Four."))
            self.assertEqual((reply["reasoning"], reply["text"]), ("Hm", "Four."))

    def test_a_stop_string_may_spell_a_control_token(self) -> None:
        model = ["-m", self.write("m.gguf", parrot("Four.", "control:<|next|>", "user")), "-p", "Q"]
        for stop, text in (
            ("<|next|>", "Four."),
            (".<|next|>us", "Four"),
            ("<|next|>system", "Four.user"),
            ("next", "Four.user"),
        ):
            self.assertEqual(self.reply(*model, "-r", stop)["text"], text)

    def test_a_suppressed_token_is_never_chosen(self) -> None:
        for suppressed, is_chosen in (([ord("y")], True), ([ord("x"), 99_999], False)):
            model = self.write("m.gguf", parrot("x", suppressed=suppressed))
            reply = self.reply("-m", model, "-p", "Q", "-n", "1", "--temp", "0", "-l", "120+100")
            self.assertEqual(reply["text"] == "x", is_chosen)

    def test_only_a_base_model_continues_raw_text_unasked(self) -> None:
        out, err = self.gannet("run", *self.says("More", template=""))
        self.assertEqual(out, "More\n")
        self.assertIn("continues the prompt as raw text", err)


if __name__ == "__main__":
    unittest.main()
