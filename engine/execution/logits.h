#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "kernels/device.h"

namespace gannet {

// The rows of logits that an evaluation gave. Either they are on the host, or their shortlists are,
// and then a row is fetched from its device only when it is asked for. Between steps, each row may
// have a thread of its own.
class Logits {
 public:
  // `shape` has the width of a row, and how far apart rows are on `device`.
  Logits(Device& device, const View& shape)
      : device_(device), width_(shape.width), stride_(shape.stride) {}

  bool can_be_shortlisted() const;  // The device makes shortlists, and they would save time.
  bool comes_from_gpu() const { return device_.info().kind != DeviceInfo::Kind::Cpu; }

  void clear();
  void add_rows(const Buffer& mailbox, int count);  // A step has left them at its start.
  // Likewise, as the only rows. `rows` has the logits themselves until the next step.
  void add_shortlists(const Buffer& mailbox, int count, std::shared_ptr<const Buffer> rows);
  bool are_finite() const { return are_finite(0, count()); }
  bool are_finite(int first, int rows) const;
  Logits copy_of(int row);  // It needs no device, so another thread may read it.

  int count() const { return int(is_fetched_.size()); }
  std::span<const float> shortlist(int row) const;  // Empty if there is none.
  std::span<float> row(int row);                    // The caller may edit it,
  std::span<float> all();                           // and these.

 private:
  void fetch(const Buffer& from, int first, int row);

  Device& device_;
  const size_t width_;
  const size_t stride_;
  std::vector<float> values_;  // These two never shrink, since growing fills them with zeros.
  std::vector<float> shortlists_;
  std::vector<bool> is_fetched_;
  std::shared_ptr<const Buffer> rows_on_device_;  // Null unless there are shortlists.
  std::unique_ptr<std::mutex> fetching_ = std::make_unique<std::mutex>();
};

struct LogitRow {
  Logits& logits;
  int row = 0;
  size_t width = std::dynamic_extent;  // Of its first part, if only that is wanted.

  std::span<const float> shortlist() const { return logits.shortlist(row); }
  std::span<float> whole() const { return logits.row(row).subspan(0, width); }
};

}  // namespace gannet
