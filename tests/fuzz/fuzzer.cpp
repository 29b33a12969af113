// Usage: fuzzer TARGET FOLDER [LIBFUZZER_FLAG...], or `fuzzer` to list the targets. FOLDER gets the
// seeds, and then the inputs that reach new code.
#include "tests/fuzz/targets.h"
#include "tests/support/files.h"

using namespace gannet::test;

namespace {
FuzzTarget chosen;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const int argc = *count;
  char** argv = *arguments;
  for (const FuzzTarget& target : fuzz_targets()) {
    if (argc == 1) fmt::print("{}\n", target.name);
    if (argc > 2 && std::string_view(argv[1]) == target.name) chosen = target;
  }
  if (chosen.run == nullptr) {
    if (argc > 1) fmt::print(stderr, "fuzzer: name one of the targets, and then a folder\n");
    std::exit(argc == 1 ? 0 : 2);
  }
  int number = 0;
  for (const std::string& seed : chosen.seeds()) {
    write_file(fmt::format("{}/seed-{}", argv[2], number++), seed);
  }
  argv[1] = argv[0];
  --*count;
  ++*arguments;
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  error_of([&] { chosen.run({reinterpret_cast<const char*>(bytes), size}); });
  return 0;
}
