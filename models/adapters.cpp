// The adapters of one matrix are joined into one pair, whose rank is the sum of theirs. So several
// cost no more commands than one.
#include "models/adapters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/base/arithmetic.h"
#include "kernels/reference/blocks.h"

namespace gannet {
namespace {

constexpr std::string_view embedding = "token_embd.weight";

// A matrix's columns are a multiple of 32, so zeros fill out the rank.
template <typename Terms>
int padded_rank(const Terms& terms) {
  int rank = 0;
  for (const auto& term : terms) rank += term.rank;
  return round_up(rank, 32);
}

std::vector<float> read_values(const gguf::File& file, const gguf::Tensor& tensor,
                               const std::vector<int64_t>& expected) {
  std::vector<int64_t> shape = tensor.shape;
  shape.resize(std::max(shape.size(), expected.size()), 1);
  if (shape != expected || tensor.element_count() == 0) {
    fail("{}: tensor {} has the shape [{}], and this model needs [{}]", file.name(), tensor.name,
         fmt::join(shape, ", "), fmt::join(expected, ", "));
  }
  std::vector<float> values(tensor.element_count(), NAN);
  if (is_runnable(tensor.format)) dequantize(tensor.format, tensor.data, values);
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) {
    fail("{}: tensor {} is damaged", file.name(), tensor.name);
  }
  return values;
}

// In F16, unless the base is exact. The values are scaled up to 1, where F16 has all its bits.
StoredMatrix as_matrix(std::vector<float> values, int columns, const Weight& base,
                       const gguf::Tensor* source) {
  const Format format = base.format == Format::F32 ? Format::F32 : Format::F16;
  float peak = 0;
  for (const float value : values) peak = std::max(peak, std::abs(value));
  if (!std::isnormal(peak)) peak = 1;
  for (float& value : values) value /= peak;
  const auto bytes =
      std::make_shared<std::vector<std::byte>>(info(format).row_bytes(values.size()));
  quantize(format, values, *bytes);
  return {{format, int(values.size() / columns / base.count), columns, *bytes, bytes, base.count,
           bytes->size() / base.count, std::vector(base.count, peak)},
          source};
}

}  // namespace

Adapters::Adapters(Loader& file, Graph& graph, std::span<const AdapterChoice> choices)
    : file_(file), graph_(graph) {
  for (const auto& [path, scale] : choices) {
    const gguf::File& adapter = file.open_beside(path);
    const gguf::Metadata& keys = adapter.metadata();
    if (keys.string("general.type") != "adapter" || keys.string("adapter.type") != "lora") {
      fail("{}: this is no LoRA adapter", path);
    }
    const auto architecture = keys.string("general.architecture");
    if (architecture != file.metadata().string("general.architecture")) {
      fail("{}: this adapter is for {}", path, architecture.value_or("no architecture"));
    }
    if (keys.find("adapter.alora.invocation_tokens") != nullptr) {
      fail("{}: this adapter starts at certain tokens, and gannet applies one to all", path);
    }
    const auto alpha = float(keys.real("adapter.lora.alpha").value_or(0));
    if (!std::isfinite(alpha)) fail("{}: key adapter.lora.alpha cannot be {}", path, alpha);
    if (adapter.tensors().empty()) fail("{}: this adapter has no tensors", path);
    adapters_.push_back({adapter, scale, alpha});
    file.note_change(fmt::format("adapter at {}\n", scale));
  }
}

// For a lookup, a has a row for each token, and b one for each column of the table.
std::vector<Adapters::Term> Adapters::terms_for(const Weight& base, bool is_lookup) {
  std::vector<Term> terms;
  for (const auto& [file, scale, alpha] : adapters_) {
    for (const auto& [name, rows, first_row] : Blueprint::stored(&base).names) {
      if ((name == embedding) != is_lookup) continue;  // A tied table has a name for each use.
      const gguf::Tensor *a = file.find(name + ".lora_a"), *b = file.find(name + ".lora_b");
      if (a == nullptr && b == nullptr) continue;
      if (a == nullptr || b == nullptr) fail("{}: it has half a pair for {}", file.name(), name);
      const int64_t rank = b->shape[0];
      const int b_rows = is_lookup ? base.columns : rows;
      Term term{.a = read_values(file, *a,
                                 is_lookup ? std::vector<int64_t>{rank, rows, 1}
                                           : std::vector<int64_t>{base.columns, rank, base.count}),
                .b = read_values(file, *b, {rank, b_rows, base.count}),
                .rank = int(rank),
                .factor = alpha == 0 ? scale : scale * alpha / float(rank),
                .first_row = first_row,
                .b_rows = b_rows,
                .source = a};
      used_.insert({a, b});
      if (scale != 0) terms.push_back(std::move(term));
    }
  }
  return terms;
}

// Each row has those of all the terms side by side.
const Weight& Adapters::joined_b(std::span<const Term> terms, const Weight& base, bool is_lookup,
                                 int used) {
  const size_t rank = padded_rank(terms), rows = is_lookup ? base.columns : base.rows;
  std::vector<float> values(base.count * rows * rank);
  for (size_t row = 0; row < base.count * rows; ++row) {
    float* next = &values[row * rank];
    for (const Term& term : terms) {
      const size_t own = row / rows * term.b_rows + term.first_row +
                         Blueprint::stored(&base).stored_row(row % rows);
      for (int i = 0; i < term.rank; ++i) *next++ = term.factor * term.b[own * term.rank + i];
    }
  }
  return file_.add_experts(as_matrix(std::move(values), int(rank), base, terms[0].source), used);
}

Value Adapters::adapt_product(Value plain, const Weight& base, Value input, Value experts) {
  const std::vector<Term> terms = terms_for(base, false);
  if (terms.empty()) return plain;
  const size_t matrix_size = size_t(padded_rank(terms)) * base.columns;
  std::vector<float> values(base.count * matrix_size);
  for (int matrix = 0; matrix < base.count; ++matrix) {
    float* next = &values[matrix * matrix_size];
    for (const Term& term : terms) {
      const size_t size = term.a.size() / base.count;
      next = std::copy_n(&term.a[matrix * size], size, next);
    }
  }
  const int used = plain.width / base.rows;
  const Weight& a =
      file_.add_experts(as_matrix(std::move(values), base.columns, base, terms[0].source), used);
  const auto product = [&](Value x, const Weight& weight) {
    return base.count > 1 ? graph_.expert_linear(x, weight, experts) : graph_.linear(x, weight);
  };
  return graph_.add(plain, product(product(input, a), joined_b(terms, base, false, used)));
}

Value Adapters::adapt_lookup(Value plain, const Weight& table) {
  const std::vector<Term> terms = terms_for(table, true);
  if (terms.empty()) return plain;
  const size_t rank = padded_rank(terms);
  std::vector<float> values(table.rows * rank);
  for (size_t token = 0; token < size_t(table.rows); ++token) {
    float* next = &values[token * rank];
    for (const Term& term : terms) next = std::copy_n(&term.a[token * term.rank], term.rank, next);
  }
  const Weight& a = file_.add(as_matrix(std::move(values), int(rank), table, terms[0].source),
                              Device::Use::Lookup);
  const Value narrow = graph_.scale(graph_.embed(a), a.scale());
  return graph_.add(plain, graph_.linear(narrow, joined_b(terms, table, true, 1)));
}

void Adapters::refuse_unused_tensors() const {
  for (const Adapter& adapter : adapters_) {
    for (const gguf::Tensor& tensor : adapter.file.tensors()) {
      if (used_.contains(&tensor) || file_.is_for_another_task(tensor.name)) continue;
      fail("{}: tensor {} adapts no matrix of this model", adapter.file.name(), tensor.name);
    }
  }
}

}  // namespace gannet
