"""The packages, unpacked away from the build."""

import platform
import shutil
import subprocess
import unittest

from tests.app.program import BUILD, ProgramTest


class Packages(ProgramTest):
    def make(self, generator: str, pattern: str) -> str:
        parts = ("-D", "CPACK_COMPONENTS_ALL=program")
        settings = str(BUILD / "CPackConfig.cmake")
        self.gannet("--config", settings, "-G", generator, "-B", ".", *parts, program="cpack")
        return str(next(self.folder.glob(pattern)))

    def test_the_archive_runs_even_without_avx(self) -> None:
        shutil.unpack_archive(self.make("TGZ", "gannet-[0-9]*.tar.gz"), self.folder)
        self.assertTrue((self.folder / "share/man/man1/gannet.1").stat().st_size)
        self.assertTrue((self.folder / "share/zsh/site-functions/_gannet").stat().st_size)
        self.assert_answers("bin/gannet")
        self.assertIn("SYCL: its optional module", self.gannet("devices", program="bin/gannet")[0])
        if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
            self.skipTest("an older processor takes qemu on x86-64")
        self.assert_answers("qemu-x86_64", "-cpu", "Nehalem", "bin/gannet")

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "this is no Debian")
    def test_the_deb_needs_no_gpu_loader_and_no_mpi(self) -> None:
        package = self.make("DEB", "gannet_*.deb")
        needs = subprocess.check_output(["dpkg-deb", "-f", package, "Depends"], text=True)
        self.assertIn("libcurl", needs)
        self.assertNotRegex(needs, "vulkan|opencl|mpi")
        subprocess.check_call(["dpkg-deb", "-x", package, self.folder])
        self.assert_answers("usr/bin/gannet")


if __name__ == "__main__":
    unittest.main()
