"""Run scripts/compare.py on stand-ins for llama-bench that report the rates they are told to."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/compare.py"
# It knows nothing of depths.
BENCH = """
echo "$RATES" >>order
echo 'loading {model}'
echo '[{"n_prompt": 512, "n_gen": 0, "n_threads": 2, "samples_ts": ['$RATES']},'
echo '{"n_prompt": 0, "n_gen": 128, "samples_ts": [5]}]'
"""


class Compare(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "bench").write_text(BENCH)
        (self.folder / "a model.gguf").touch()

    def compare(self, *flags: str) -> subprocess.CompletedProcess[str]:
        ours = ["-m", "a model.gguf", "--gannet", "RATES=1,30,9000 sh bench"]
        command = [str(SCRIPT), *ours, "--peer", "old", "RATES=20 sh bench -fa 1", *flags]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def test_takes_turns_and_divides_medians(self) -> None:
        result = self.compare("--rounds", "2", "--json", "raw.json", "--", "-t", "2")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("| a model | pp512 | 30.0 | 20.0 | 1.50 |", result.stdout)
        self.assertIn("| a model | tg128 | 5.0 | 5.0 | 1.00 |", result.stdout)
        self.assertIn("- old: `RATES=20 sh bench -fa 1 -t 2`; n_threads 2", result.stdout)
        order = (self.folder / "order").read_text().split()
        self.assertEqual(order, ["1,30,9000", "20", "20", "1,30,9000"])
        runs = json.loads((self.folder / "raw.json").read_text())["runs"]
        self.assertEqual(runs[0]["rows"][0]["samples_ts"], [1, 30, 9000])

    def test_reports_a_peer_that_fails_and_goes_on(self) -> None:
        result = self.compare("--peer", "broken", "sh -c 'echo cannot load >&2; exit 3'")
        self.assertEqual(result.returncode, 0)
        self.assertIn("| pp512 | 30.0 | 20.0 | 1.50 | no result |  |", result.stdout)
        self.assertEqual(
            result.stderr, "broken failed on a model.gguf: exit status 3: cannot load\n"
        )

    def test_takes_no_rate_from_another_depth(self) -> None:
        result = self.compare("-d", "4096")
        self.assertEqual(result.returncode, 1)
        self.assertIn("| pp512 @ d4096 | no result | no result |  |", result.stdout)


if __name__ == "__main__":
    unittest.main()
