"""Run a copy of scripts/setup with stand-ins for the installers, the shader compiler and CMake."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/setup"
# The real one writes its lines apart, and so fails if its reader leaves after the first.
GLSLC = "echo 'shaderc {}'; sleep 0.02; echo 'Target: SPIR-V 1.0'"


class Setup(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="a clone ")
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        for name in ["bin", "scripts"]:
            (self.root / name).mkdir()
        shutil.copy(SCRIPT, self.root / "scripts")
        tools = ["bash", "cat", "dirname", "env", "mkdir", "rm", "sed", "sleep", "sort", "touch"]
        for tool in tools:
            (self.root / "bin" / tool).symlink_to(str(shutil.which(tool)))
        self.provide("cmake", 'echo cmake "$@" >&2; mkdir -p build; touch build/build.ninja')

    def provide(self, name: str, script: str) -> None:
        path = self.root / "bin" / name
        path.write_text(f"#!/usr/bin/env bash\n{script}\n")
        path.chmod(0o755)

    def run_setup(self, *extras: str) -> str:
        command = [str(self.root / "scripts/setup"), *extras]
        environment = {"PATH": str(self.root / "bin")}
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        )
        self.assertEqual(result.stdout, "")
        return result.stderr

    def test_takes_a_new_glslc_and_then_has_nothing_to_do(self) -> None:
        self.provide("glslc", GLSLC.format("v2025.1"))
        self.provide("conda", 'mkdir -p "$5"')
        self.assertIn(f"-DGANNET_GLSLC={self.root}/bin/glslc ", self.run_setup())
        self.assertEqual(self.run_setup(), "")

    def test_replaces_an_old_glslc_or_says_what_is_lost(self) -> None:
        self.provide("glslc", GLSLC.format("2023.2-1"))
        self.provide("mamba", "exit 1")
        self.assertIn("neither integer dot products nor matrix units", self.run_setup())
        self.provide("conda", 'mkdir -p "$5"')
        self.assertIn(f"-DGANNET_GLSLC={self.root}/.cache/shaderc/bin/glslc ", self.run_setup())

    def test_keeps_sycl_once_it_is_asked_for(self) -> None:
        self.provide("icpx", "")
        self.assertIn("-DGANNET_ICPX=\n", self.run_setup())
        self.assertIn(f"-DGANNET_ICPX={self.root}/bin/icpx\n", self.run_setup("sycl"))
        self.assertEqual(self.run_setup(), "")

    def test_builds_for_the_cpu_without_glslc(self) -> None:
        self.assertIn("-DGANNET_VULKAN=OFF", self.run_setup())

    def test_installs_only_what_is_missing(self) -> None:
        self.provide("sudo", '"$@"')
        self.provide("apt-get", 'echo apt-get "$@" >&2')
        self.provide("dpkg-query", "[[ $4 != libfmt-dev && $4 != mesa-* ]] && echo installed")
        said = self.run_setup("test")
        self.assertIn("--no-install-recommends libfmt-dev\n", said)
        self.assertIn("--no-install-recommends mesa-vulkan-drivers\n", said)


if __name__ == "__main__":
    unittest.main()
