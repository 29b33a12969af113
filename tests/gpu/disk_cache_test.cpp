#include "kernels/gpu/disk_cache.h"

#include <gtest/gtest.h>

#include "tests/support/files.h"

namespace gannet::gpu {
namespace {

namespace fs = std::filesystem;

TEST(DiskCache, AFileThatAnotherKeyWroteIsPassedOver) {
  const test::TempFolder cache;
  setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  const auto write = [&](std::string_view key, std::string_view contents) {
    fs::remove_all(cache / "gannet");
    write_cached(key, contents);
    EXPECT_EQ(read_cached(key), contents);
    return fs::directory_iterator(cache / "gannet/kernels")->path();
  };
  const fs::path file = write("source", "its\nbinary");
  // As if each key had the same hash.
  for (const char* other : {"sourcf", "source and more", "sour"}) {
    fs::rename(write(other, "ce: another binary"), file);
    EXPECT_EQ(read_cached("source"), "") << other;
  }
  unsetenv("XDG_CACHE_HOME");
}

}  // namespace
}  // namespace gannet::gpu
