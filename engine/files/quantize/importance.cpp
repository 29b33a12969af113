#include "engine/files/quantize/importance.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "engine/files/gguf/file.h"
#include "kernels/base/error.h"

namespace gannet::quantizing {
namespace {

std::vector<float> as_floats(std::span<const std::byte> bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin());
  return values;
}

// NAME.in_sum2 has the sums of squares, and NAME.counts the inputs that each matrix met.
void read_gguf(const gguf::File& file, Importance& importance) {
  if (file.metadata().string("general.type") != "imatrix") {
    fail("{}: this is no importance matrix", file.name());
  }
  constexpr std::string_view suffix = ".in_sum2";
  for (const gguf::Tensor& sums : file.tensors()) {
    if (!sums.name.ends_with(suffix)) continue;
    const std::string name(sums.name.substr(0, sums.name.size() - suffix.size()));
    const gguf::Tensor* counts = file.find(name + ".counts");
    if (counts == nullptr || sums.format != Format::F32 || counts->format != Format::F32 ||
        counts->element_count() * sums.shape[0] != sums.element_count()) {
      fail("{}: the sums and the counts of {} do not go together", file.name(), name);
    }
    const std::vector<float> inputs = as_floats(counts->data);
    std::vector<float>& means = importance.mean_squares[name] = as_floats(sums.data);
    for (size_t i = 0; i < means.size(); ++i) {
      const float count = inputs[i / sums.shape[0]];
      means[i] = count == 0 ? 0 : means[i] / count;
    }
  }
}

// A count of entries. Each is a name's length, the name, a count of calls, a count of floats, and
// those: the means, times the calls. All counts are 32 bits.
void read_older_form(std::span<const std::byte> rest, Importance& importance) {
  const auto take = [&](size_t bytes) {
    if (bytes > rest.size()) {
      fail("{}: this is no importance matrix, or one that is cut short", importance.source);
    }
    return std::exchange(rest, rest.subspan(bytes)).first(bytes);
  };
  const auto take_count = [&] {
    uint32_t count = 0;
    std::memcpy(&count, take(sizeof count).data(), sizeof count);
    return size_t{count};
  };
  for (size_t entries = take_count(); entries > 0; --entries) {
    const std::span<const std::byte> name = take(take_count());
    const auto calls = float(std::max<size_t>(take_count(), 1));
    std::vector<float> means = as_floats(take(sizeof(float) * take_count()));
    for (float& mean : means) mean /= calls;
    importance.mean_squares[{reinterpret_cast<const char*>(name.data()), name.size()}] = means;
  }
}

}  // namespace

Importance read_importance(const std::filesystem::path& path) {
  Importance importance{.source = path.string()};
  if (const MappedFile file(path); file.text().starts_with("GGUF")) {
    read_gguf(gguf::File(path), importance);
  } else {
    read_older_form(file.bytes(), importance);
  }
  for (const auto& [name, means] : importance.mean_squares) {
    if (std::ranges::all_of(means, [](float x) { return x >= 0 && std::isfinite(x); })) continue;
    fail("{}: the entry for {} is damaged", importance.source, name);
  }
  return importance;
}

}  // namespace gannet::quantizing
