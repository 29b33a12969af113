#include "engine/execution/logits.h"

#include <bit>

namespace gannet {
namespace {

bool all_finite(std::span<const float> values) {
  // Adding one to an exponent of all ones carries into the sign. Fixed runs become vector code.
  const auto carry = [](float x) { return (std::bit_cast<uint32_t>(x) & 0x7f800000) + 0x00800000; };
  constexpr size_t run = 256;
  uint32_t carries = 0;
  for (; values.size() >= run; values = values.subspan(run)) {
    for (size_t i = 0; i < run; ++i) carries |= carry(values[i]);
  }
  for (const float value : values) carries |= carry(value);
  return carries >> 31 == 0;
}

std::span<float> grown_to(std::vector<float>& values, size_t size) {
  if (values.size() < size) values.resize(size);
  return std::span(values).first(size);
}

}  // namespace

bool Logits::can_be_shortlisted() const {
  constexpr size_t least_width = size_t{2} * Shortlist::width;
  constexpr size_t most_width = 1 << 24;  // A float must hold each column's number.
  Buffer any(0);
  const Shortlist command{{&any, 0, 1, int(width_), int(stride_)},
                          {&any, 0, 1, Shortlist::width, Shortlist::width}};
  return width_ >= least_width && width_ <= most_width && device_.supports(command);
}

void Logits::clear() {
  is_fetched_.clear();
  rows_on_device_.reset();
}

void Logits::add_rows(const Buffer& mailbox, int count) {
  const int first = this->count();
  is_fetched_.resize(first + count);
  grown_to(values_, is_fetched_.size() * width_);
  for (int row = first; row < first + count; ++row) fetch(mailbox, first, row);
}

void Logits::add_shortlists(const Buffer& mailbox, int count, std::shared_ptr<const Buffer> rows) {
  device_.read(mailbox, 0,
               std::as_writable_bytes(grown_to(shortlists_, size_t(count) * Shortlist::width)));
  is_fetched_.assign(count, false);
  rows_on_device_ = std::move(rows);
}

bool Logits::are_finite(int first, int rows) const {
  const size_t width = rows_on_device_ ? Shortlist::width : width_;
  return all_finite(
      std::span(rows_on_device_ ? shortlists_ : values_).subspan(first * width, rows * width));
}

Logits Logits::copy_of(int row) {
  Logits copy(device_, {.width = int(width_)});
  const std::span<const float> values = this->row(row);
  copy.values_.assign(values.begin(), values.end());
  copy.is_fetched_ = {true};
  return copy;
}

std::span<const float> Logits::shortlist(int row) const {
  if (!rows_on_device_) return {};
  return std::span(shortlists_).subspan(size_t(row) * Shortlist::width, Shortlist::width);
}

std::span<float> Logits::row(int row) {
  const std::scoped_lock lock(*fetching_);
  const std::span<float> values = grown_to(values_, is_fetched_.size() * width_);
  if (!is_fetched_[row]) fetch(*rows_on_device_, 0, row);
  return values.subspan(row * width_, width_);
}

std::span<float> Logits::all() {
  for (int i = 0; i < count(); ++i) row(i);
  return std::span(values_).first(is_fetched_.size() * width_);
}

// `from` starts with row `first`.
void Logits::fetch(const Buffer& from, int first, int row) {
  device_.read(from, sizeof(float) * (row - first) * stride_,
               std::as_writable_bytes(std::span(values_).subspan(row * width_, width_)));
  is_fetched_[row] = true;
}

}  // namespace gannet
