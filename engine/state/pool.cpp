#include "engine/state/pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "kernels/base/hash.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

void check_cache_format(const Graph& graph, Format format) {
  const FormatInfo& layout = info(format);
  if (!is_cache_format(format)) {
    fail("a KV cache can be f32, f16, q8_0 or q4_0, but not {}", layout.name);
  }
  for (const Command& command : graph.commands()) {
    const auto* attention = std::get_if<Attention>(&command);
    if (attention == nullptr || attention->head_size % layout.block_size == 0) continue;
    fail("a {} KV cache needs a head size that is a multiple of {}, and this model's is {}",
         layout.name, layout.block_size, attention->head_size);
  }
}

}  // namespace

void check_cache_formats(const Graph& graph, const SessionOptions& options) {
  for (const Format format : {options.key_cache, options.value_cache})
    check_cache_format(graph, format);
}

size_t page_bytes(const CachePlaceholder& cache, const SessionOptions& options) {
  const Format format = cache.holds_keys ? options.key_cache : options.value_cache;
  return info(format).row_bytes(cache.width) * KvCache::page_positions;
}

int widest_window(const Graph& graph) {
  int window = 0;
  for (const CachePlaceholder& cache : graph.caches()) window = std::max(window, cache.kept);
  return window;
}

// Room beyond the window holds a step, and lets a short reply be taken back without a copy.
int ring_pages(const Graph& graph, int batch) {
  constexpr int64_t least_room = 512, most = INT_MAX - KvCache::page_positions;
  const int window = widest_window(graph);
  const int64_t positions = std::min(window + std::max<int64_t>(batch, least_room), most);
  return window == 0 ? 0 : pages_for(int(positions));
}

Room room_for_one(const Graph& graph, int context, int batch) {
  const int pages = pages_for(context), ring = ring_pages(graph, batch);
  return {pages, pages > ring ? 2 * ring : pages, 1 + max_snapshots};
}

StatePool::StatePool(const Model& model, const SessionOptions& options)
    : model_(model),
      options_(options),
      context_(options.context > 0 ? options.context : model.info().trained_context),
      window_(widest_window(model.graph())),
      ring_pages_(gannet::ring_pages(model.graph(), options.batch)) {
  const Graph& graph = model.graph();
  check_cache_formats(graph, options);
  for (const CachePlaceholder& cache : graph.caches()) {
    Shelf& shelf = cache.kept > 0 ? window_pages : pages;
    part_of_cache_.push_back(shelf.add_part(model.device_of(cache), page_bytes(cache, options)));
  }
  for (const Placeholder& state : graph.states()) {
    states.add_part(model.device_of(state), sizeof(float) * state.width);
  }
  set_limits(room_for_one(graph, context_, options.batch));
}

void StatePool::set_limits(const Room& room) {
  pages.set_limit(room.pages);
  window_pages.set_limit(room.window_pages);
  states.set_limit(room.states);
}

bool StatePool::has_room(const Room& more) const {
  const auto fits = [](const Shelf& shelf, int count) {
    return shelf.is_absent() || shelf.in_use() + count <= shelf.limit();
  };
  return fits(pages, more.pages) && fits(window_pages, more.window_pages) &&
         fits(states, more.states);
}

void StatePool::reserve(const Room& more) {
  pages.reserve(more.pages);
  window_pages.reserve(more.window_pages);
  states.reserve(more.states);
}

void StatePool::distrust() {
  for (Shelf* shelf : {&pages, &window_pages, &states}) shelf->distrust();
}

size_t StatePool::bytes_of(const Room& items) const {
  return items.pages * pages.item_bytes() + items.window_pages * window_pages.item_bytes() +
         items.states * states.item_bytes();
}

SessionMemory StatePool::memory() const {
  return {.cache = bytes_of({pages.size(), window_pages.size()}),
          .recurrent = bytes_of({.states = states.size()})};
}

std::vector<Command> StatePool::commands() const {
  const std::span<const Command> unbound = model_.stages().commands();
  std::vector<Command> bound(unbound.begin(), unbound.end());
  const auto bound_cache = [&](const Buffer* stand_in) -> Buffer* {
    if (stand_in == nullptr) return nullptr;
    const size_t index = placeholder(stand_in).index;
    const Shelf& shelf = model_.graph().caches()[index].kept > 0 ? window_pages : pages;
    return shelf.parts()[part_of_cache_[index]].buffer.get();
  };
  for (Command& command : bound) {
    const Operands all = operands(command);
    for (Buffer** state : all.states)
      *state = states.parts()[placeholder(*state).index].buffer.get();
    if (all.cache == nullptr) continue;
    *all.cache = {bound_cache(all.cache->keys), bound_cache(all.cache->values), options_.key_cache,
                  options_.value_cache, all.cache->slides};
  }
  return bound;
}

uint64_t StatePool::identity() const {
  // Each cache and state is laid out by its own device.
  std::vector<std::string> layouts;
  for (const Shelf* shelf : {&pages, &window_pages, &states}) {
    for (const Shelf::Part& part : shelf->parts()) {
      const DeviceInfo& device = part.device->info();
      layouts.push_back(fmt::format("{}/{}", device.backend, device.features));
    }
  }
  if (std::ranges::adjacent_find(layouts, std::not_equal_to()) == layouts.end()) layouts.resize(1);
  const std::string settings =
      fmt::format("{}/{}/{}/{}/{}", fmt::join(layouts, "/"), info(options_.key_cache).name,
                  info(options_.value_cache).name, options_.fuse, ring_pages_);
  return hash_text(settings, model_.info().fingerprint());
}

}  // namespace gannet
