// Saved state is written with running hashes, so that damage shows as it is read.
#pragma once

#include <istream>
#include <ostream>
#include <span>

#include "kernels/base/error.h"
#include "kernels/base/hash.h"

namespace gannet {

struct HashingWriter {
  std::ostream& to;
  uint64_t hash = 0;

  template <typename T>
  void write(std::span<T> values) {
    to.write(reinterpret_cast<const char*>(values.data()), std::streamsize(values.size_bytes()));
    hash = hash_bytes(std::as_bytes(values), hash);
  }
  void write_hash() {
    const uint64_t so_far = hash;
    write(std::span(&so_far, 1));
  }
};

struct HashingReader {
  std::istream& from;
  uint64_t hash = 0;

  template <typename T>
  void read(std::span<T> values) {
    if (!from.read(reinterpret_cast<char*>(values.data()), std::streamsize(values.size_bytes()))) {
      fail("the saved session is cut short");
    }
    hash = hash_bytes(std::as_bytes(values), hash);
  }
  void check_hash() {
    [[maybe_unused]] const uint64_t so_far = hash;
    uint64_t stored = 0;
    read(std::span(&stored, 1));
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION  // A fuzzer cannot forge a hash, but a person can.
    if (stored != so_far) fail("the saved session is damaged");
#endif
  }
};

}  // namespace gannet
