"""Models spread over devices and over MPI's ranks."""

import json
import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from tests.app.program import BUILD, GANNET, ProgramTest, model

LETTERS = ["--grammar", "root ::= [a-z]{8}"]
GREEDY = ["-p", "Hi", "--temp", "0", *LETTERS]


class Fit(ProgramTest):
    def test_shows_the_plan_without_loading(self) -> None:
        out = self.gannet("inspect", "--fit", "-c", "512")[0]
        self.assertRegex(out, r"\ACPU: layers 0-\d, output \(.* MiB\); context 512\n\Z")

    def test_cuts_the_context_to_the_cap(self) -> None:
        out, err = self.gannet("run", *GREEDY, "--device-memory", "16M")
        self.assertEqual(out, self.gannet("run", *GREEDY)[0])
        self.assertRegex(err, r"\(1[56].\d+ MiB\); context \d+, all that there is room for")

    def test_says_what_would_fit(self) -> None:
        self.assert_refused(1, "would need .*--no-repack", "run", *GREEDY, "--device-memory", "1M")

    def test_refuses_what_makes_no_placement(self) -> None:
        self.assert_refused(2, "4G or 512M", "run", "--device-memory", "4")
        self.assert_refused(2, "named twice", "run", "-dev", "CPU,cpu")
        self.assert_refused(1, "2 shares for 1 devices", "run", *GREEDY, "-ts", "1,1")
        self.assert_refused(2, "on or off, not 'of'", "run", *GREEDY, "--fit", "of")
        self.assert_refused(2, "not 'amd'", "run", *GREEDY, "--gpu-family", "amd")
        self.assert_refused(2, "not 'copmat'", "run", *GREEDY, "--gpu-off", "f16,copmat")

    def test_patterns_move_experts_and_nothing_else(self) -> None:
        fit = ["inspect", "--fit", "-m", model("experts"), "-dev", "Reference", "-ot"]
        for pattern, moved in (
            (".ffn_.*_exps.=CPU", "layers 0-1"),
            (r"blk\.1\.ffn_.*_exps=CPU", "layer 0"),
            ("ffn_up_exps=CPU", "layer 0"),
            (r"blk\.0\.=CUDA0,exps=CPU", "layer 0"),
        ):
            self.assertIn(f"CPU: the experts of {moved} ", self.gannet(*fit, pattern)[0])
        self.assertNotIn("experts", self.gannet(*fit, "absent=CPU")[0])
        self.assert_refused(2, "attn_.* is none", *fit, "attn=CPU")
        self.assert_refused(2, "not a regular expression", *fit, "(=CPU")

    def test_says_when_there_is_no_gpu_for_the_layers(self) -> None:
        if not self.gannet("inspect", "--fit", "-dev", "auto")[0].startswith("CPU"):
            self.skipTest("this machine has a GPU")
        run = ["run", *GREEDY, "--fit", "-dev"]
        self.assertIn("asks for a GPU, but none", self.gannet(*run, "auto", "-ngl", "99")[1])
        for flags in (["auto"], ["auto", "-ngl", "0"], ["CPU", "-ngl", "99"]):
            self.assertNotIn("GPU", self.gannet(*run, *flags)[1])


class Ranks(ProgramTest):
    def setUp(self) -> None:
        if not (shutil.which("mpirun") and (BUILD / "libgannet-mpi.so").exists()):
            self.assertNotIn("GANNET_REQUIRE_MPI", os.environ)
            self.skipTest("this build has no MPI")
        super().setUp()
        self.mpirun = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        for name, value in {"btl": "tcp,self", "btl_tcp_if_include": "lo", "pml": "ob1"}.items():
            self.mpirun += ["--mca", name, value]

    def job(self, *arguments: str, stdin: bytes = b"", code: int = 0) -> tuple[str, str]:
        return self.gannet(*self.mpirun, *arguments, stdin=stdin, code=code, program="mpirun")

    def test_a_batch_gives_what_one_process_does(self) -> None:
        batch = ["batch", self.write("lines", b"one\ntwo\nthree\n"), "--lines", *GREEDY]
        batch += ["-m", model("hybrid")]
        self.assertEqual(self.job("-np", "2", GANNET, *batch)[0], self.gannet(*batch)[0])

    def start_long_reply(self) -> tuple[subprocess.Popen[bytes], dict[bytes, int]]:
        """Returns mpirun, and the process of each rank."""
        flags = ["run", "-p", "Hi", "--ignore-eos", "-l", "120+100"]
        job = self.start(*self.mpirun, "-n", "2", GANNET, *flags, program="mpirun")
        self.addCleanup(job.terminate)  # Killing it would leave the ranks running.
        assert job.stdout
        self.assertEqual(job.stdout.read(1), b"x")  # With stdin still open, as a terminal is.
        ranks = {}
        for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
            settings = Path(f"/proc/{child}/environ").read_bytes()
            ranks[settings.split(b"OMPI_COMM_WORLD_RANK=")[1][:1]] = int(child)
        return job, ranks

    def test_give_one_devices_logits(self) -> None:
        for count in "23":
            out = self.job("-n", count, str(BUILD / "tests/ranks/test_ranks"), "--gtest_color=no")[
                0
            ]
            self.assertEqual(out.count("[  PASSED  ] 5 tests"), int(count))

    def test_run_and_chat_print_what_one_process_does(self) -> None:
        out, err = self.job("-n", "2", GANNET, "run", *GREEDY)
        self.assertEqual(out, self.gannet("run", *GREEDY)[0])
        self.assertRegex(err, "CPU: layer.*; CPU@1: layer")
        chat, lines = ["chat", "-s", "1", *LETTERS], b"One\n/regen\nTwo\n"
        expected = self.gannet(*chat, stdin=lines)[0]
        self.assertEqual(self.job("-n", "3", GANNET, *chat, stdin=lines)[0], expected)

    def test_run_adds_piped_text_and_fails_if_it_comes_late(self) -> None:
        flags = ["-n", "2", GANNET, "run", "-p", "Hi", "--ignore-eos", "-l", "120+100", "-n"]
        self.assertIn("Added 5 bytes", self.job(*flags, "1", stdin=b"notes")[1])
        job = self.start(*self.mpirun, *flags, "3000", program="mpirun")
        assert job.stdout
        job.stdout.read(1)
        self.assertIn(b"came too late", job.communicate(b"notes\n", timeout=60)[1])
        self.assertEqual(job.returncode, 1)

    def test_perplexity_and_bench(self) -> None:
        flags = ["perplexity", "-f", self.write("text", b"0123456789" * 9), "-c", "32", "-ub", "8"]
        self.assertEqual(self.job("-n", "2", GANNET, *flags)[0], self.gannet(*flags)[0])
        flags = ["bench", "-m", model("plain"), "-dev", "CPU", "-t", "1,2", "-p", "4", "-n", "0"]
        rows = json.loads(self.job("-n", "2", GANNET, *flags, "--profile", "-o", "json")[0])
        self.assertEqual([row["devices"] for row in rows], ["CPU/CPU@1"] * 2)

    def test_refuse_different_models(self) -> None:
        first = ["-n", "1", GANNET, "run", *GREEDY]
        err = self.job(*first, ":", *first, "-m", model("other"), code=1)[1]
        self.assertRegex(err, "rank 1: .*other.gguf is not the model that rank 0 has")

    def test_a_fault_of_rank_0_keeps_its_exit_code(self) -> None:
        self.assertIn("there is no prompt", self.job("-n", "2", GANNET, "run", code=2)[1])

    def test_a_rank_that_dies_ends_the_job(self) -> None:
        job, ranks = self.start_long_reply()
        os.kill(ranks[b"1"], signal.SIGKILL)
        self.assertRegex(job.communicate(timeout=30)[1], rb"(?s)rank 1 .*signal 9")
        self.assertNotEqual(job.returncode, 0)

    def test_a_reply_can_be_cancelled(self) -> None:
        job, ranks = self.start_long_reply()
        os.kill(ranks[b"0"], signal.SIGINT)
        job.communicate(timeout=30)
        self.assertEqual(job.returncode, 130)


if __name__ == "__main__":
    unittest.main()
