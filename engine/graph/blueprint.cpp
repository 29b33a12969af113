#include "engine/graph/blueprint.h"

#include "engine/files/fingerprint.h"
#include "kernels/base/hash.h"

namespace gannet {
namespace {

size_t row_bytes(const HostMatrix& matrix) { return info(matrix.format).row_bytes(matrix.columns); }

}  // namespace

uint64_t ModelInfo::fingerprint() const { return hash_text(changes, gannet::fingerprint(parts)); }

StoredMatrix StoredMatrix::rows(int first, int count) const {
  StoredMatrix part = *this;
  part.matrix.rows = count;
  for (Name& name : part.names) name.first_row += first;
  part.matrix.data = matrix.data.subspan(
      first * row_bytes(matrix), (matrix.count - 1) * matrix.stride + count * row_bytes(matrix));
  return part;
}

StoredMatrix StoredMatrix::periodic_rows(int first, int count, int every) const {
  StoredMatrix part = rows(first, matrix.rows - first);
  part.matrix.rows = matrix.rows / every * count;
  part.run = count;
  part.period = every;
  return part;
}

std::unique_ptr<Weight> StoredMatrix::upload(Device& device, Device::Use use) const {
  HostMatrix dense = matrix;
  if (run != 0 && device.info().rank == 0) {
    const auto copy = std::make_shared<std::vector<std::byte>>();
    copy->reserve(matrix.rows * row_bytes(matrix));
    for (int i = 0; i < matrix.rows / run; ++i) {
      const std::span<const std::byte> bytes = rows(i * period, run).matrix.data;
      copy->insert(copy->end(), bytes.begin(), bytes.end());
    }
    dense.data = *copy;
    dense.owner = copy;
  }
  std::unique_ptr<Weight> weight = device.upload(dense, use);
  release();
  return weight;
}

}  // namespace gannet
