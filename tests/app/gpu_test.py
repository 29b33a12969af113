"""What the program does with a GPU's driver. Here that is a software one."""

import os
import signal
import time
import unittest
from pathlib import Path

from tests.app.program import BUILD, ProgramTest, model, saying

GREEDY = ("run", "-m", model("outliers"), "-p", "Hello", "-n", "6", "--temp", "0")
# SPIR-V's numbers for what a shader may need.
CAPABILITIES = {"integer-dot": "6019", "coopmat": "6022", "any": "1"}


class OnVulkan(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.use_vulkan()
        self.environment["LLAMA_ARG_DEVICE"] = "Vulkan0"

    def spoil(self, feature: str) -> None:
        """Through wrong_vulkan.cpp."""
        folders = [str(BUILD / "tests/app/wrong"), os.environ.get("LD_LIBRARY_PATH", "")]
        self.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        self.environment["WRONG_CAPABILITY"] = CAPABILITIES[feature]

    def assert_does_without(self, feature: str) -> None:
        if feature not in self.gannet("devices")[0]:
            self.skipTest(f"this driver has no {feature}")
        right = self.gannet(*GREEDY, "--gpu-off", feature, "--no-gpu-check")[0]
        self.spoil(feature)
        for run in ("first", "remembered"):
            out, err = self.gannet(*GREEDY, "-v")
            self.assertEqual(out, right)
            self.assertRegex(err, f"Vulkan0 gives wrong answers in .*, so it does without {feature}")
            self.assertEqual("is right, after" in err, run == "first")

    def test_wrong_integer_dots_are_dropped(self) -> None:
        self.assert_does_without("integer-dot")

    def test_wrong_matrices_are_dropped(self) -> None:
        self.assert_does_without("coopmat")

    def test_a_driver_that_is_all_wrong_gives_way(self) -> None:
        right = self.gannet(*GREEDY, "-dev", "CPU")[0]
        self.spoil("any")
        out, err = self.gannet(*GREEDY)
        self.assertEqual(out, right)
        self.assertRegex(err, "gives wrong answers in .*, so it is not used")

    def test_ctrl_c_stops_a_prompt(self) -> None:
        text = self.write("long.txt", b"word " * 40_000)  # It would take hours.
        flags = ("-f", text, "-c", "262144", "-lv", "4", "--no-gpu-check")
        process = self.start("run", *flags)
        assert process.stderr is not None
        self.assertTrue(any(b"Planned a step of 512 rows" in line for line in process.stderr))
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.communicate(timeout=30)[0].strip(), b"")
        self.assertEqual(process.returncode, 130)

    def test_a_run_on_the_cpu_holds_no_software_driver(self) -> None:
        def libraries(*flags: str) -> str:
            process = self.start("chat", "--json", "--no-gpu-check", *saying("a"), *flags)
            assert process.stdin is not None and process.stdout is not None
            os.write(process.stdin.fileno(), b"Hi\n")
            self.assertIn(b'"text":"a"', process.stdout.readline())
            return Path(f"/proc/{process.pid}/maps").read_text()

        if " GPU " in self.gannet("devices")[0]:
            self.skipTest("there is a real GPU")
        self.assertIn("libvulkan", libraries())
        self.assertNotRegex(libraries("-dev", "auto"), "libvulkan|libOpenCL")

    def test_doctor_names_drivers_and_nothing_personal(self) -> None:
        self.environment["USER"] = "someone"
        report = self.gannet("doctor")[0]
        self.assertRegex(report, r"CPU \(.*\n  memory: .*\n  check:  right\n  rates:  generation")
        self.assertRegex(report, r"Vulkan0 \(.*\n  memory: .*\n  driver: \w")
        for private in (str(self.folder), str(BUILD), "someone"):
            self.assertNotIn(private, report)


class Tune(ProgramTest):
    def test_refuses_the_cpu(self) -> None:
        self.assert_refused(1, "only a GPU has anything to tune", "tune")


if __name__ == "__main__":
    unittest.main()
