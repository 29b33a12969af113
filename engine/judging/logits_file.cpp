#include "engine/judging/logits_file.h"

#include <algorithm>
#include <cmath>

#include "engine/judging/perplexity.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

constexpr FileKind logits_kind{"a file of logits", "_logits_"};

}  // namespace

LogitsWriter::LogitsWriter(const std::filesystem::path& path, const ChunkedText& text,
                           int vocabulary_size)
    : file_(path, logits_kind) {
  const int32_t sizes[] = {text.chunk_size, vocabulary_size, text.chunks()};
  file_.write(logits_kind.signature);
  file_.write(std::as_bytes(std::span(sizes)));
  file_.write(std::as_bytes(std::span(text.tokens)));
}

void LogitsWriter::add(std::span<const float> log_probabilities) {
  const auto [lowest, greatest] = std::ranges::minmax(log_probabilities);
  const float least = std::max(lowest, greatest + LogitsReader::floor);
  const float line[] = {(greatest - least) / UINT16_MAX, least};
  std::vector<uint16_t> steps(round_up(log_probabilities.size(), 2));
  std::ranges::transform(log_probabilities, steps.begin(), [&](float value) {
    return uint16_t(value > least ? std::lround((value - least) / line[0]) : 0);
  });
  file_.write(std::as_bytes(std::span(line)));
  file_.write(std::as_bytes(std::span(steps)));
}

template <typename T>
std::vector<T> LogitsReader::take(uint64_t count) {
  if (count > rest_.size() / sizeof(T)) fail("{}: the file is cut short", name_);
  std::vector<T> values(count);
  const std::span<const std::byte> bytes = rest_.first(count * sizeof(T));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin());
  file_.release(bytes);
  rest_ = rest_.subspan(bytes.size());
  return values;
}

LogitsReader::LogitsReader(const std::filesystem::path& path) : name_(path.string()), file_(path) {
  if (!file_.text().starts_with(logits_kind.signature)) {
    fail("{}: this is not {}: a model goes after --reference", name_, logits_kind.name);
  }
  rest_ = file_.bytes().subspan(logits_kind.signature.size());
  const std::vector<int32_t> sizes = take<int32_t>(3);
  const int chunk_size = sizes[0], vocabulary = sizes[1], chunks = sizes[2];
  if (chunk_size < 4 || vocabulary < 1 || chunks < 1) fail("{}: the file is damaged", name_);
  text_ = {chunk_size, take<Token>(uint64_t(chunks) * chunk_size)};
  if (std::ranges::any_of(text_.tokens, [&](Token id) { return id < 0 || id >= vocabulary; })) {
    fail("{}: the file is damaged", name_);
  }
  const size_t row_bytes = 2 * sizeof(float) + sizeof(uint16_t) * round_up<size_t>(vocabulary, 2);
  if (rest_.size() / row_bytes < size_t(chunks) * (chunk_size - first_predicted(chunk_size))) {
    fail("{}: the file is cut short", name_);
  }
  row_.resize(vocabulary);
}

std::span<const float> LogitsReader::next() {
  const std::vector<float> line = take<float>(2);
  if (!std::isfinite(line[0] + line[1])) fail("{}: the file is damaged", name_);
  const std::vector<uint16_t> steps = take<uint16_t>(round_up(row_.size(), 2));
  for (size_t i = 0; i < row_.size(); ++i) row_[i] = line[0] * float(steps[i]) + line[1];
  return row_;
}

}  // namespace gannet
