#include "engine/placement/fit.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/base/arithmetic.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

constexpr size_t mebibyte = 1 << 20;
// Without -c, no layer leaves a device to make room for more tokens than this.
constexpr int usual_context = 8192;
// A real GPU's driver, and the unused ends of its allocations. Measured on an H100.
constexpr size_t gpu_overhead = 256 * mebibyte;
// Pages for more than one sequence make no layer's buffer longer than this, which any GPU can bind.
constexpr size_t longest_shared_buffer = 1024 * mebibyte;

// The most floats a token that are alive at once, before fusion and the logits.
size_t peak_width(const Graph& graph) {
  const std::span<const Command> commands = graph.commands();
  std::set<const Buffer*> alive;
  size_t width = 0, peak = 0;
  for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
    if (graph.layer_of(commands.rend() - command - 1) == graph.layer_of(commands.size())) continue;
    for (const View& view : inputs(*command)) {
      if (alive.insert(view.buffer).second) width += placeholder(view.buffer).width;
    }
    peak = std::max(peak, width);
    for (const View& view : outputs(*command)) {
      if (alive.erase(view.buffer) != 0) width -= placeholder(view.buffer).width;
    }
  }
  return peak;
}

// What a placement takes on each device.
class Needs {
 public:
  Needs(const Blueprint& model, std::span<Device* const> devices, const SessionOptions& session)
      : model_(model), devices_(devices), session_(session), peak_width_(peak_width(model.graph)) {}

  void place(const Placement& placement, bool with_head) {
    fixed_.assign(devices_.size(), 0);
    is_used_.assign(devices_.size(), false);
    device_of_state_.clear();
    caches_.clear();
    MatrixUses uses = add(model_.graph, placement);
    output_device_ = placement.output;
    head_device_ = with_head ? placement.output : -1;
    if (with_head) uses.merge(add(model_.head->graph, placement.of_head()));
    for (const auto& entry : uses) {
      const auto [number, device] = entry.first;
      const auto [known, is_new] = upload_bytes_.try_emplace(entry);
      if (is_new) {
        known->second =
            devices_[device]->upload_bytes(model_.matrices[number]->stored.matrix, entry.second);
      }
      fixed_[device] += known->second;
    }
  }

  // Beyond what one sequence needs: so many more of them, and so many more pages.
  int more_sequences = 0;
  int more_pages = 0;

  // A sequence has a state or a ring of its own, and keeps about as much again for later requests.
  Room room(int context) const {
    const Room one = room_for_one(model_.graph, context, session_.batch);
    const int ring = std::min(ring_pages(model_.graph, session_.batch), one.pages);
    return {one.pages + more_pages, one.window_pages + 3 * ring * more_sequences / 2,
            std::max(one.states, 2 * more_sequences + 4)};
  }

  size_t widest_page() const {
    size_t bytes = 1;
    for (const auto* cache : caches_) bytes = std::max(bytes, page_bytes(*cache, session_));
    return bytes;
  }

  std::vector<size_t> bytes(int context) const {
    std::vector<size_t> all = fixed_, growing(all.size());
    const auto add = [&](const Placeholder& memory, size_t size) {
      const int device = device_of_state_.at(&memory);
      all[device] += size;
      growing[device] = std::max(growing[device], size);  // One is there twice while it grows.
    };
    const Room items = room(context);
    for (const CachePlaceholder* cache : caches_) {
      add(*cache,
          page_bytes(*cache, session_) * (cache->kept > 0 ? items.window_pages : items.pages));
    }
    for (const Placeholder& state : model_.graph.states()) {
      add(state, sizeof(float) * state.width * items.states);
    }
    // Their buffer is rounded up to a power of two.
    all[output_device_] += 2 * sizeof(float) * model_.info.vocabulary_size * more_sequences;
    // Kernels prepare their inputs in as much again as the activations take.
    const size_t column = sizeof(float) * std::min(session_.batch, context);
    const size_t step = 2 * column * peak_width_;
    if (head_device_ >= 0) {
      const Graph& head = model_.head->graph;
      all[head_device_] += column * (peak_width(head) + head.hidden_input().width);
    }
    for (size_t i = 0; i < all.size(); ++i) {
      using enum DeviceInfo::Kind;
      const DeviceInfo::Kind kind = devices_[i]->info().kind;
      if (is_used_[i])
        all[i] += growing[i] + step + (kind == Cpu || kind == Software ? 0 : gpu_overhead);
    }
    return all;
  }

 private:
  // Counts all but the graph's matrices, which it returns.
  MatrixUses add(const Graph& graph, const Placement& placement) {
    const std::vector<int> device_of_command = placement.device_of_commands(graph);
    for (size_t i = 0; i < device_of_command.size(); ++i) {
      Command command = graph.commands()[i];
      const Operands all = operands(command);
      if (all.outputs[0]->buffer == graph.hidden_output().buffer) continue;  // It shares its norm.
      const int device = device_of_command[i];
      for (const Vector* vector : all.vectors) fixed_[device] += vector->buffer->bytes();
      for (const Buffer* memory : all.memories()) device_of_state_[memory] = device;
      is_used_[device] = true;
    }
    for (const CachePlaceholder& cache : graph.caches()) caches_.push_back(&cache);
    return matrix_uses(graph, device_of_command);
  }

  const Blueprint& model_;
  std::span<Device* const> devices_;
  const SessionOptions& session_;
  const size_t peak_width_;
  std::map<std::pair<std::pair<size_t, int>, Device::Use>, size_t> upload_bytes_;
  std::vector<size_t> fixed_;
  std::vector<bool> is_used_;
  std::map<const Buffer*, int> device_of_state_;
  std::vector<const CachePlaceholder*> caches_;
  int output_device_ = 0;
  int head_device_ = -1;  // If there is a head.
};

// Each layer's first that it must share a device with, since a cache is read across them.
std::vector<int> leaders_of(const Blueprint& model) {
  std::vector<int> leaders(model.info.layers);
  std::iota(leaders.begin(), leaders.end(), 0);
  std::map<const Buffer*, int> owners;
  for (size_t i = 0; i < model.graph.commands().size(); ++i) {
    const auto* attention = std::get_if<Attention>(&model.graph.commands()[i]);
    if (attention == nullptr) continue;
    const int layer = model.graph.layer_of(i);
    const int owner = owners.try_emplace(attention->cache.keys, layer).first->second;
    std::fill(&leaders[owner], &leaders[layer] + 1, int(leaders[owner]));
  }
  return leaders;
}

// The greatest number up to `most` that holds, if `least` does, and all between.
template <typename Holds>
int greatest(int least, int most, Holds holds) {
  while (least < most) {
    const int middle = most - (most - least) / 2;
    if (holds(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

class Fitter {
 public:
  Fitter(const Blueprint& model, const DeviceChoice& choice, const SessionOptions& session,
         const FitOptions& options)
      : layers_(model.info.layers),
        choice_(choice),
        options_(options),
        leaders_(leaders_of(model)),
        needs_(model, choice.devices, session),
        has_experts_(std::ranges::any_of(model.graph.commands(), [](const Command& command) {
          return std::holds_alternative<Route>(command);
        })) {
    for (int i = 0; i < int(choice.devices.size()); ++i) {
      size_t room = options.heeds_memory ? choice.devices[i]->usable_bytes() : SIZE_MAX;
      if (options.cap && i < choice.chosen) room = std::min(room, *options.cap);
      rooms_.push_back(room);
    }
  }

  // The first candidate that holds so many tokens.
  std::optional<Placement> search(int context) {
    std::vector<std::vector<double>> splits{options_.shares};
    if (options_.shares.empty()) {
      splits[0].assign(choice_.chosen, 1);
      if (choice_.chosen > 1) splits.emplace_back(rooms_.begin(), rooms_.begin() + choice_.chosen);
    }
    const bool overflows = choice_.cpu >= choice_.chosen;  // The CPU is there for what is left.
    int gpu_layers =
        overflows ? std::min(options_.gpu_layers.value_or(INT_MAX), layers_ + 1) : layers_ + 1;
    int expert_layers = has_experts_ ? std::min(options_.expert_layers.value_or(0), layers_) : 0;
    while (true) {
      for (const std::vector<double>& shares : splits) {
        const Placement placement = arrange(shares, gpu_layers, expert_layers);
        needs_.place(placement, false);
        if (short_device(context) < 0) return placement;
      }
      if (overflows && has_experts_ && !options_.expert_layers && expert_layers < layers_) {
        ++expert_layers;
      } else if (overflows && !options_.gpu_layers && gpu_layers > 0) {
        --gpu_layers;
      } else {
        return std::nullopt;
      }
    }
  }

  // These are of the last candidate.

  bool add_head(const Placement& placement, int context) {
    needs_.place(placement, true);
    if (short_device(context) < 0) return true;
    needs_.place(placement, false);
    return false;
  }

  int longest_context(int least, int most) const {
    return greatest(least, most, [&](int context) { return short_device(context) < 0; });
  }

  int add_sequences(int context) {
    grow(needs_.more_sequences, options_.sequences - 1, context);
    return 1 + needs_.more_sequences;
  }

  Room add_pages(int context) {
    const int64_t pages = pages_for(context);
    const auto most = int64_t(longest_shared_buffer / needs_.widest_page());
    grow(needs_.more_pages, int(std::min(pages * (needs_.more_sequences), most - pages)), context);
    return needs_.room(context);
  }

  std::vector<size_t> bytes(int context) const { return needs_.bytes(context); }
  size_t room(int device) const { return rooms_[device]; }

  [[noreturn]] void refuse(int context) const {
    const int index = short_device(context);
    const DeviceInfo& device = choice_.devices[index]->info();
    fail("it does not fit: {} would need {} MiB, and may use {}. Try {}, or a smaller file",
         device.name, divide_up(bytes(context)[index], mebibyte), rooms_[index] / mebibyte,
         device.kind == DeviceInfo::Kind::Cpu ? "--no-repack, which leaves the weights in the file"
         : options_.gpu_layers                ? "a lower -ngl or none"
                                              : "other shares with -ts");
  }

 private:
  // Raises one of `needs_`'s counts as far as half of each device's spare memory allows.
  void grow(int& count, int most, int context) {
    const std::vector<size_t> before = bytes(context);
    count = greatest(0, most, [&](int tried) {
      count = tried;
      const std::vector<size_t> after = bytes(context);
      for (size_t i = 0; i < after.size(); ++i) {
        if (after[i] - before[i] > (rooms_[i] - before[i]) / 2) return false;
      }
      return true;
    });
  }

  int short_device(int context) const {  // -1 if none is.
    const std::vector<size_t> needed = bytes(context);
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i] > rooms_[i]) return int(i);
    }
    return -1;
  }

  Placement arrange(const std::vector<double>& shares, int gpu_layers, int expert_layers) const {
    const int cpu = choice_.cpu, first = std::min(layers_ + 1 - gpu_layers, layers_);
    Placement placement{.layers = std::vector(layers_, cpu),
                        .output = cpu,
                        .expert_layers = expert_layers,
                        .experts = cpu};
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    double before = 0;
    for (int i = 0; i < choice_.chosen && gpu_layers > 0; before += shares[i++]) {
      if (i > 0 && shares[i] == 0) continue;
      const auto start = first + std::lround(before / total * (layers_ - first));
      std::fill(placement.layers.begin() + start, placement.layers.end(), i);
      // Between hosts the residual stream travels, and not the far larger logits.
      if (choice_.devices[i]->info().rank == 0) placement.output = i;
    }
    for (int layer = 0; layer < layers_; ++layer)
      placement.layers[layer] = placement.layers[leaders_[layer]];
    // The CPU looks tokens up in the file, which takes no memory.
    const bool starts_elsewhere = choice_.devices[placement.layers[0]]->info().rank != 0;
    placement.input = expert_layers > 0 || starts_elsewhere ? cpu : placement.layers[0];
    return placement;
  }

  const int layers_;
  const DeviceChoice& choice_;
  const FitOptions& options_;
  const std::vector<int> leaders_;
  Needs needs_;
  const bool has_experts_;
  std::vector<size_t> rooms_;
};

}  // namespace

Fit fit(const Blueprint& model, const DeviceChoice& choice, const SessionOptions& session,
        const FitOptions& options) {
  if (!options.shares.empty() && int(options.shares.size()) != choice.chosen) {
    fail("-ts has {} shares for {} devices", options.shares.size(), choice.chosen);
  }
  const int wanted = session.context > 0 ? session.context : model.info.trained_context;
  const int least = std::min(wanted, KvCache::page_positions);
  return naming_file(model.info.file, [&]() -> Fit {
    Fitter fitter(model, choice, session, options);
    const int usual = std::min(wanted, usual_context);
    for (const int context : {session.context > 0 ? wanted : usual, usual, least}) {
      if (const std::optional<Placement> placement = fitter.search(context)) {
        const bool has_head = model.head && fitter.add_head(*placement, context);
        const int sequences = fitter.add_sequences(context);
        const int longest = fitter.longest_context(context, wanted);
        const Room room = fitter.add_pages(longest);
        const std::vector<size_t> bytes = fitter.bytes(longest);
        const size_t spare = fitter.room(placement->output) - bytes[placement->output];
        return {*placement, longest, bytes, spare, has_head, sequences, room};
      }
    }
    fitter.refuse(least);
  });
}

}  // namespace gannet
