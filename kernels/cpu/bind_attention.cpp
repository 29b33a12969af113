// Attention. How the work is cut depends only on the step, so the thread count changes no sum.
#include <algorithm>

#include "kernels/base/arithmetic.h"
#include "kernels/cpu/plan.h"

namespace gannet::cpu {
namespace {

// About so many queries share each chunk of the cache that a task reads.
constexpr int task_queries = 48;
// One token's context is cut into at most so many spans of whole granules.
constexpr int max_spans = 8;

CachePlane resolve_plane(const Buffer* buffer, Format format, int head_size) {
  if (buffer == nullptr) return {};
  return {bytes_of(*buffer), format, CachePlane::chunk * info(format).row_bytes(head_size)};
}

int first_visible(const AttentionJob& job, int token) {
  return job.window > 0 ? std::max(job.position + token + 1 - job.window, 0) : 0;
}

// A task is one KV head and one span. The task of the last span appends the token first.
void attend_one(Machine& machine, const AttentionJob& job, const Step& step) {
  const int first = first_visible(job, 0) / KvCache::granule * KvCache::granule;
  const int end = job.position + 1;
  const int length = round_up(divide_up(end - first, max_spans), KvCache::granule);
  const int spans = divide_up(end - first, length);
  float* partials = machine.shared.floats();
  machine.pool.for_each(job.kv_heads * spans, step.cancel, [&](int index, int thread) {
    const int kv_head = index / spans;
    const int span = index % spans;
    if (span == spans - 1 && job.key) machine.kernels.append(job, kv_head, 0, 1);
    const size_t first_query = size_t(span * job.kv_heads + kv_head) * job.group;
    const AttentionTask task{
        .kv_head = kv_head,
        .tokens = 1,
        .first_position = first + span * length,
        .end_position = std::min(first + (span + 1) * length, end),
        .partial = spans > 1 ? partials + first_query * AttentionTask::partial_floats : nullptr};
    machine.kernels.attend(job, task, machine.own[thread].floats());
  });
  if (spans > 1) machine.kernels.merge(job, partials, spans);
}

// A task is one KV head and one chunk, whose bytes it then has to itself.
void append_many(Machine& machine, const AttentionJob& job, int tokens, const Step& step) {
  constexpr int chunk = CachePlane::chunk;
  const int lead = job.position % chunk;
  const int chunks = divide_up(lead + tokens, chunk);
  machine.pool.for_each(job.kv_heads * chunks, step.cancel, [&](int index, int /*thread*/) {
    const int start = index % chunks * chunk - lead;
    const int first = std::max(start, 0);
    machine.kernels.append(job, index / chunks, first, std::min(start + chunk, tokens) - first);
  });
}

// A task is one KV head and a run of tokens. Late tokens cost most, so they go first.
void attend_many(Machine& machine, const AttentionJob& job, int tokens, int task_tokens,
                 const Step& step) {
  const int runs = divide_up(tokens, task_tokens);
  machine.pool.for_each(job.kv_heads * runs, step.cancel, [&](int index, int thread) {
    const int first = (runs - 1 - index % runs) * task_tokens;
    const int count = std::min(task_tokens, tokens - first);
    const AttentionTask task{.kv_head = index / runs,
                             .first_token = first,
                             .tokens = count,
                             .first_position = first_visible(job, first),
                             .end_position = job.position + first + count};
    machine.kernels.attend(job, task, machine.own[thread].floats());
  });
}

}  // namespace

void bind(CpuPlan& plan, const Attention& command) {
  Machine& machine = plan.machine();
  const int tokens = command.query.rows;
  const KvCache& cache = command.cache;
  const AttentionJob job{
      .query = resolve(command.query),
      .key = resolve(command.key),
      .value = resolve(command.value),
      .gate = resolve(command.gate),
      .output = resolve(command.output),
      .keys = resolve_plane(cache.keys, cache.key_format, command.head_size),
      .values = resolve_plane(cache.values, cache.value_format, command.head_size),
      .query_norm = resolve(command.query_norm),
      .key_norm = resolve(command.key_norm),
      .rotation = command.rotation ? plan.angles(*command.rotation, tokens) : Angles{},
      .head_size = command.head_size,
      .value_size = command.value_size(),
      .granules = cache.capacity / KvCache::granule,
      .kv_heads = command.kv_heads(),
      .group = command.heads() / command.kv_heads(),
      .window = command.window,
      .scale = command.scale};
  const auto job_at = [job](const Step& step) {
    AttentionJob placed = job;
    placed.position = step.position;
    return placed;
  };
  const int task_tokens = std::clamp(task_queries / job.group, 1, tokens);
  machine.reserve_own(sizeof(float) * (AttentionTask::fixed_floats +
                                       task_tokens * job.group * AttentionTask::query_floats));
  if (tokens == 1) {
    machine.shared.reserve(sizeof(float) * max_spans * command.heads() *
                           AttentionTask::partial_floats);
    plan.add_pass("attend",
                  [=, &machine](const Step& step) { attend_one(machine, job_at(step), step); });
    return;
  }
  if (command.key) {
    plan.add_pass("append", [=, &machine](const Step& step) {
      append_many(machine, job_at(step), tokens, step);
    });
  }
  plan.add_pass("attend", [=, &machine](const Step& step) {
    attend_many(machine, job_at(step), tokens, task_tokens, step);
  });
}

}  // namespace gannet::cpu
