// llama-perplexity's file of a reference's predictions.
//
// It is "_logits_"; the sizes of a chunk and of the vocabulary, and the count of chunks; all the
// tokens; and each prediction. That is a scale and a least log-probability, as floats, and then for
// each token 16 bits that count steps of the scale above the least, with one more to make an even
// number. All other numbers have 32 bits.
#pragma once

#include <span>
#include <vector>

#include "engine/files/atomic_file.h"
#include "kernels/device.h"
#include "kernels/platform/mapped_file.h"

namespace gannet {

struct ChunkedText {
  int chunk_size = 0;
  std::vector<Token> tokens;  // Whole chunks.

  int chunks() const { return int(tokens.size() / chunk_size); }
};

class LogitsWriter {
 public:
  LogitsWriter(const std::filesystem::path& path, const ChunkedText& text, int vocabulary_size);

  void add(std::span<const float> log_probabilities);
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
};

class LogitsReader {
 public:
  // A file keeps no log-probability that is so far below the greatest.
  static constexpr float floor = -16;

  explicit LogitsReader(const std::filesystem::path& path);

  const ChunkedText& text() const { return text_; }
  int vocabulary_size() const { return int(row_.size()); }
  std::span<const float> next();

 private:
  template <typename T>
  std::vector<T> take(uint64_t count);

  std::string name_;
  MappedFile file_;
  std::span<const std::byte> rest_;
  ChunkedText text_;
  std::vector<float> row_;
};

}  // namespace gannet
