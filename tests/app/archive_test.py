"""The archives for any Linux, which `scripts/test --archives` builds."""

import re
import shutil
import subprocess
import unittest

from tests.app.program import BUILD, ProgramTest


class Archives(ProgramTest):
    def unpack(self, target: str) -> str:
        archive = next(BUILD.with_name(f"build-{target}").glob(f"gannet-*-{target}.tar.gz"))
        shutil.unpack_archive(archive, self.folder / target)
        self.assertTrue((self.folder / target / "share/doc/gannet/third_party/licences").is_dir())
        return str(self.folder / target / "bin/gannet")

    def test_they_need_nothing_but_glibc_2_28(self) -> None:
        for target in ("linux-x86_64", "linux-arm64"):
            needs = subprocess.check_output(["readelf", "-dV", self.unpack(target)], text=True)
            for library in re.findall(r"\(NEEDED\).*\[(.*)\]", needs):
                self.assertRegex(library, r"^(lib(c|m|dl|rt|pthread)\.so|ld-linux)")
            self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))), 28)

    def test_x86_64_runs(self) -> None:
        self.assert_answers(self.unpack("linux-x86_64"))

    def test_arm64_runs_on_glibc_2_28(self) -> None:
        root = BUILD.with_name(".cache") / "gcc-linux-arm64/aarch64-conda-linux-gnu/sysroot"
        self.assert_answers("qemu-aarch64", "-L", str(root), self.unpack("linux-arm64"))


if __name__ == "__main__":
    unittest.main()
