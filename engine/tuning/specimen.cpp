#include "engine/tuning/specimen.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <set>

#include "engine/graph/fusion.h"
#include "engine/state/pool.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/stopwatch.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

void keep_distinct(std::vector<Command>& commands) {
  std::set<std::string> seen;
  std::erase_if(commands,
                [&](const Command& command) { return !seen.insert(describe(command)).second; });
}

void keep_first_layers(std::vector<Command>& commands) {
  constexpr double enough_bytes = 256 << 20;
  double bytes = 0;
  std::erase_if(commands, [&](const Command& command) {
    if (bytes > enough_bytes || std::holds_alternative<GetRows>(command)) return true;
    bytes += cost(command, 0).bytes;
    return false;
  });
}

// After its weights have been cut. An expert product had so many slots.
void narrow_outputs(Command& command, int slots) {
  if (auto* linear = std::get_if<Linear>(&command)) {
    for (Linear::Product& p : linear->products) p.output.width = p.residual.width = p.weight->rows;
  } else if (auto* gated = std::get_if<GatedLinear>(&command)) {
    gated->output.width = gated->gate->rows;
  } else if (auto* experts = std::get_if<ExpertLinear>(&command)) {
    experts->output.width = slots * experts->weight->rows;
  }
}

// How many experts this input of the command may name, or 0 if it holds ordinary values.
int experts_named_by(const Command& command, const View* input) {
  if (const auto* product = std::get_if<ExpertLinear>(&command)) {
    return input == &product->experts ? product->weight->count : 0;
  }
  const auto* bias = std::get_if<AddBias>(&command);
  return bias != nullptr && input == &bias->experts ? input->width : 0;
}

std::vector<float> made_up_input(const View& view, int experts, uint32_t seed) {
  std::minstd_rand random(seed);
  std::vector<float> values(size_t(view.rows) * view.stride);
  for (int row = 0; row < view.rows; ++row) {
    for (int i = 0; i < view.width; ++i) {
      values[size_t(row) * view.stride + i] =
          experts > 0 ? float((row * view.width + i) % experts) : float(random()) * 0x1p-30f - 1;
    }
  }
  return values;
}

}  // namespace

std::vector<Command> Subject::commands_for(const Device& device) const {
  std::vector<Command> commands(graph.commands().begin(), graph.commands().end());
  for (Command& command : commands) {
    if (auto* attention = std::get_if<Attention>(&command)) {
      attention->cache.key_format = session.key_cache;
      attention->cache.value_format = session.value_cache;
    }
  }
  const Supports supports = [&](const Command& command) { return device.supports(command); };
  if (session.fuse) fuse_mixers(commands, supports);
  if (session.fuse) fuse_products(commands, supports);
  return commands;
}

std::string Subject::text() const {
  std::set<std::string> kinds;
  for (const Command& command : graph.commands()) kinds.insert(describe(command));
  return fmt::format("{}; caches {} {}; fused {}", fmt::join(kinds, "; "),
                     info(session.key_cache).name, info(session.value_cache).name, session.fuse);
}

Specimen::Specimen(const Subject& subject, std::vector<Command> commands, Device& device, Size size)
    : subject_(subject), device_(device), commands_(std::move(commands)) {
  const bool is_small = size == Size::Small;
  is_small ? keep_distinct(commands_) : keep_first_layers(commands_);
  for (Command& command : commands_) {
    const auto* experts = std::get_if<ExpertLinear>(&command);
    const int slots = experts != nullptr ? experts->slots() : 1;
    const bool is_lookup = std::holds_alternative<GetRows>(command);
    const Operands all = operands(command);
    for (const Weight** weight : all.weights) {
      *weight = upload(*weight, is_lookup ? Device::Use::Lookup : Device::Use::Product,
                       is_small ? 96 : 32'768, is_small ? slots + 1 : 2 * slots);
      if (is_lookup) tokens_ = (*weight)->rows;
    }
    narrow_outputs(command, slots);
    for (Vector* vector : all.vectors) {
      const std::span values = static_cast<const Blueprint::Values*>(vector->buffer)->values;
      vectors_.push_back(device.allocate(values.size_bytes(), Device::Reader::Device));
      vector->buffer = vectors_.back().get();
      device.write(*vector->buffer, 0, std::as_bytes(values));
    }
  }
}

// Any rows will do, so these are the first that are stored.
const Weight* Specimen::upload(const Weight* stand_in, Device::Use use, int most_rows,
                               int most_matrices) {
  HostMatrix matrix = Blueprint::stored(stand_in).matrix;
  matrix.rows = std::min(matrix.rows, most_rows);
  matrix.count = std::min(matrix.count, most_matrices);
  if (!matrix.scales.empty()) matrix.scales.resize(matrix.count);
  matrix.data = matrix.data.first((matrix.count - 1) * matrix.stride +
                                  matrix.rows * info(matrix.format).row_bytes(matrix.columns));
  return weights_.emplace_back(device_.upload(matrix, use)).get();
}

Trial::Trial(const Specimen& specimen, const Shape& shape)
    : device_(specimen.device_),
      shape_(shape),
      used_pages_(pages_for(shape.position + most_steps * shape.rows)),
      commands_(specimen.commands_) {
  for (Command& command : commands_) give_memory(command, specimen.subject_.session);
  for (int row = 0; row < shape.rows; ++row) tokens_.push_back(row % specimen.tokens_);
  for (int page = 0; page < shape.pages; ++page) table_.push_back(page % used_pages_);
}

Buffer* Trial::allocate(size_t bytes) {
  return buffers_.emplace_back(device_.allocate(bytes, Device::Reader::Device)).get();
}

void Trial::give_memory(Command& command, const SessionOptions& session) {
  const Operands all = operands(command);
  for (View* view : all.views()) {
    const int stride = round_up(view->width, 4);
    *view = {allocate(sizeof(float) * shape_.rows * stride), 0, shape_.rows, view->width, stride};
  }
  uint32_t seed = 1'234'567;
  for (const View* view : all.inputs) {
    const std::vector<float> values =
        made_up_input(*view, experts_named_by(command, view), seed *= 3);
    device_.write(*view->buffer, 0, std::as_bytes(std::span(values)));
  }
  for (Buffer** state : all.states) {
    *state = memories_.emplace_back(allocate(sizeof(float) * placeholder(*state).width));
  }
  if (all.cache == nullptr) return;
  for (Buffer** part : {&all.cache->keys, &all.cache->values}) {
    if (*part == nullptr) continue;
    const size_t bytes = page_bytes(static_cast<const CachePlaceholder&>(**part), session);
    *part = memories_.emplace_back(allocate(bytes * used_pages_));
  }
}

void Trial::compile() {
  for (Buffer* memory : memories_) device_.clear(*memory, 0, memory->bytes());
  plan_ = device_.compile(commands_, limits());
}

void Trial::run(int index) {
  const int drafts = shape_.rows <= small_step_rows ? shape_.rows - 1 : 0;  // All are kept.
  const Segment segment{.position = shape_.position + index * shape_.rows,
                        .rows = shape_.rows,
                        .drafts = drafts,
                        .replay = index > 0 ? drafts : 0,
                        .pages = table_,
                        .window_pages = table_};
  plan_->run({tokens_, {&segment, 1}});
}

std::vector<std::vector<float>> Trial::outputs(int row) const {
  std::vector<std::vector<float>> all;
  for (const Command& command : commands_) {
    std::vector<float>& values = all.emplace_back();
    for (const View& view : gannet::outputs(command)) {
      values.resize(values.size() + view.width);
      device_.read(*view.buffer, sizeof(float) * row * view.stride,
                   std::as_writable_bytes(std::span(values).last(view.width)));
    }
  }
  return all;
}

double Trial::seconds() {
  constexpr double patience = 0.15;
  double least = INFINITY;
  const Stopwatch all;
  for (int runs = 0; runs < 2 || all.seconds() < patience; ++runs) {
    const Stopwatch one;
    run();
    least = std::min(least, one.seconds());
  }
  return least;
}

}  // namespace gannet
