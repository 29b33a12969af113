// Attention. How the work is cut depends only on the segment, so the thread count changes no sum.
#include <algorithm>

#include "kernels/base/arithmetic.h"
#include "kernels/cpu/plan.h"

namespace gannet::cpu {
namespace {

// About so many queries share each chunk of the cache that a task reads.
constexpr int task_queries = 48;
// In a short segment, a token's context is cut into at most so many spans of whole pages.
constexpr int max_spans = 8;
constexpr int page = KvCache::page_positions;

CachePlane resolve_plane(const Buffer* buffer, Format format, int head_size) {
  if (buffer == nullptr) return {};
  return {bytes_of(*buffer), format, CachePlane::chunk * info(format).row_bytes(head_size)};
}

int first_visible(const AttentionJob& job, int token) {
  return job.window > 0 ? std::max(job.position + token + 1 - job.window, 0) : 0;
}

// How a token's context is cut. It depends on the token's position alone.
struct Spans {
  Spans(const AttentionJob& job, int token)
      : first(first_visible(job, token) / page * page),
        length(round_up(divide_up(job.position + token + 1 - first, max_spans), page)),
        count(divide_up(job.position + token + 1 - first, length)) {}

  bool operator==(const Spans&) const = default;

  int first;  // The position at which the first starts.
  int length;
  int count;
};

// For tokens whose spans are the same. A task is one KV head and one span, which they all read
// together. What lies past a token's own position has a weight of exactly 0, and so changes no bit.
void attend_by_spans(Machine& machine, const AttentionJob& job, int first_token, int tokens) {
  const Spans spans(job, first_token);
  const int end = job.position + first_token + tokens;
  // Partial results are by span, then by KV head, then by token.
  const size_t token_floats = size_t(job.group) * AttentionTask::partial_floats;
  const size_t span_floats = token_floats * tokens * job.kv_heads;
  float* partials = machine.shared.floats();
  machine.pool.for_each(job.kv_heads * spans.count, nullptr, [&](int index, int thread) {
    const int kv_head = index / spans.count;
    const int span = index % spans.count;
    // The tokens themselves lie in the last span.
    if (span == spans.count - 1 && job.key)
      machine.kernels.append(job, kv_head, first_token, tokens);
    float* partial = partials + span * span_floats + token_floats * tokens * kv_head;
    const AttentionTask task{.kv_head = kv_head,
                             .first_token = first_token,
                             .tokens = tokens,
                             .first_position = spans.first + span * spans.length,
                             .end_position = std::min(spans.first + (span + 1) * spans.length, end),
                             .partial = spans.count > 1 ? partial : nullptr};
    machine.kernels.attend(job, task, machine.own[thread].floats());
  });
  if (spans.count == 1) return;
  const auto merge = [&](int token, int /*thread*/) {
    for (int kv_head = 0; kv_head < job.kv_heads; ++kv_head) {
      machine.kernels.merge(job, first_token + token, kv_head,
                            partials + token_floats * (tokens * kv_head + token), spans.count,
                            span_floats);
    }
  };
  tokens == 1 ? merge(0, 0) : machine.pool.for_each(tokens, nullptr, merge);
}

void attend_few(Machine& machine, const AttentionJob& job, int tokens) {
  for (int first = 0, end = 1; first < tokens; first = end++) {
    while (end < tokens && Spans(job, end) == Spans(job, first)) ++end;
    attend_by_spans(machine, job, first, end - first);
  }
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
      .rotation = command.rotation ? plan.angles(*command.rotation, command.query.rows) : Angles{},
      .head_size = command.head_size,
      .value_size = command.value_size(),
      .kv_heads = command.kv_heads(),
      .group = command.heads() / command.kv_heads(),
      .window = command.window,
      .scale = command.scale,
      .sinks = command.sinks ? floats_of(command.sinks.buffer) : nullptr};
  const auto job_of = [job, slides = cache.slides](const Segment& segment, int first_row) {
    AttentionJob own = job;
    for (Rows* rows :
         {&own.query, &own.key, &own.value, &own.gate, &own.output, &own.rotation.angles}) {
      *rows = rows->from(first_row, 0);
    }
    own.position = segment.position;
    own.pages = (slides ? segment.window_pages : segment.pages).data();
    return own;
  };
  const int most_rows = plan.most_segment_rows();
  const int few_tokens = std::min(most_rows, small_step_rows);
  const int task_tokens = std::clamp(task_queries / job.group, 1, most_rows);
  machine.reserve_own(sizeof(float) *
                      (AttentionTask::fixed_floats + std::max(few_tokens, task_tokens) * job.group *
                                                         AttentionTask::query_floats));
  machine.shared.reserve(sizeof(float) * max_spans * few_tokens * command.heads() *
                         AttentionTask::partial_floats);
  if (command.key && most_rows > small_step_rows) {
    plan.add_segment_pass("append",
                          [=, &machine](const Step& step, const Segment& segment, int first_row) {
                            if (segment.rows <= small_step_rows) return;  // attend_few() appends.
                            append_many(machine, job_of(segment, first_row), segment.rows, step);
                          });
  }
  plan.add_segment_pass("attend",
                        [=, &machine](const Step& step, const Segment& segment, int first_row) {
                          const AttentionJob own = job_of(segment, first_row);
                          if (segment.rows <= small_step_rows)
                            return attend_few(machine, own, segment.rows);
                          attend_many(machine, own, segment.rows, task_tokens, step);
                        });
}

}  // namespace gannet::cpu
