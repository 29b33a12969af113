// The scheduler's steps: pieces of prompts, and the next token of each reply.
#include <algorithm>
#include <bit>
#include <map>

#include "engine/generation/scheduling/scheduler.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/parallel.h"

namespace gannet {
namespace {

constexpr double least_patience = 0.05;  // In seconds.
constexpr int least_piece = 32;          // Fewer rows would still read all the weights.
constexpr int foreseen_tokens = 64;
constexpr int scored_piece = 64;   // Each of its rows has logits on the host.
constexpr int rows_a_thread = 11;  // Sampling so many takes several times as long as starting one.

}  // namespace

// How long replies may wait while a prompt is read.
double Scheduler::patience() const { return std::max(least_patience, 2 * writing_seconds_); }

bool Scheduler::read() {
  const Jobs readers = jobs_in(Job::Phase::Reading);
  if (readers.empty()) return false;
  Job& job = *readers.front();
  const int size = int(job.generation->text().size());
  Room needed = job.sequence().needs(size - job.sequence().length());
  // A prompt must not take what the replies will soon need, or it would only be read again.
  for (Job* writer : jobs_in(Job::Phase::Writing)) {
    needed +=
        writer->sequence().needs(std::min(writer->generation->tokens_left(), foreseen_tokens));
  }
  if (!make_room(needed) && running_.size() > readers.size()) return false;

  speculating_ = nullptr;
  attempt({readers.data(), 1}, [&] {
    const int before = job.sequence().length(), count = piece_size(job);
    const Stopwatch reading;
    const bool is_whole = read_piece(job, count);
    Reply& reply = job.generation->reply();
    reply.evaluated_tokens += std::max(0, job.sequence().length() - before);
    reply.prompt_seconds += reading.seconds();
    if (!is_whole) return;  // It is cancelled, and retire() will see that.
    if (count >= least_piece) reading_rate_ = count / reading.seconds();
    if (!job.marks.empty() && job.marks.back() == job.sequence().length()) {
      job.marks.pop_back();
      keep(job);
    }
    if (job.sequence().length() < size) return;
    job.writing = {};
    choose(job, std::max(runner_.logits().count() - 1, 0));
    await_choices({readers.data(), 1});
    go_on(job);
  });
  return true;
}

int Scheduler::piece_size(Job& job) const {
  const Generation& generation = *job.generation;
  const int end = job.marks.empty() ? int(generation.text().size()) : job.marks.back();
  int count = end - job.sequence().length();
  if (generation.watches_prompt()) {
    count = std::min(count, generation.settings().pooling ? runner_.batch() : scored_piece);
  }
  if (!options_.is_interactive || running_.size() == 1) return count;
  // Few sizes make few plans.
  const auto rows = unsigned(std::clamp<double>(reading_rate_ * patience(), least_piece, 1 << 20));
  const int piece = int(std::bit_floor(rows));
  return std::min(count <= piece + piece / 2 ? count : piece, runner_.batch());
}

bool Scheduler::read_piece(Job& job, int count) {
  Generation& generation = *job.generation;
  Sequence& sequence = job.sequence();
  const int first = sequence.length(), size = int(generation.text().size());
  const std::span<const Token> tokens = generation.text().subspan(first, count);
  if (generation.settings().pooling) {
    runner_.evaluate_hidden(sequence, tokens, [&](int row, std::span<const float> state) {
      generation.pool(first + row, state);
    });
    return true;
  }
  const ReplyEvents& events = generation.events();
  const auto report = [&](int done, int /*total*/) {
    if (events.on_progress)
      events.on_progress(first + done - job.first_unread, size - job.first_unread);
  };
  const bool scores = generation.watches_prompt();
  runner_.want_shortlists(generation.reads_shortlists());
  if (!runner_.evaluate(sequence, tokens, scores ? count : int(first + count == size),
                        events.cancel, report)) {
    return false;
  }
  for (int row = 0; scores && row < count; ++row) {
    generation.score_prompt(first + row, runner_.logits().row(row));
  }
  return true;
}

bool Scheduler::write() {
  const Jobs writers = make_room_for_writers();
  const Stopwatch writing;
  if (writers.size() == 1) {
    attempt(writers, [&] { write_alone(*writers.front()); });
  } else {
    speculating_ = nullptr;
    for (const Jobs& jobs : share_out(writers)) attempt(jobs, [&] { write_together(jobs); });
  }
  if (!writers.empty()) writing_seconds_ = writing.seconds();
  since_writing_ = {};
  return !writers.empty();
}

// A reply with a seed must get the bits that it would get alone. It does in a small step of its own
// class of pages. The others join one of those if they all can, and else have a step to themselves.
std::vector<Scheduler::Jobs> Scheduler::share_out(const Jobs& writers) const {
  const auto class_of = [&, matters = runner_.bits_depend_on_pages()](Job* job) {
    return matters ? page_class(job->sequence().length() + 1) : 0;
  };
  std::map<int, Jobs> seeded;
  Jobs others;
  for (Job* job : writers) {
    (job->generation->settings().sampling.seed ? seeded[class_of(job)] : others).push_back(job);
  }
  const auto most = size_t(runner_.exact_rows());
  std::vector<Jobs> steps;
  for (const auto& [pages, jobs] : seeded) {
    for (size_t i = 0; i < jobs.size(); ++i) {
      if (i % most == 0) steps.emplace_back();
      steps.back().push_back(jobs[i]);
    }
  }
  if (others.empty()) return steps;
  const auto fits_last = [&](Job* job) { return class_of(job) <= class_of(steps.back().front()); };
  if (steps.empty() || steps.back().size() + others.size() > most ||
      !std::ranges::all_of(others, fits_last)) {
    steps.emplace_back();
  }
  steps.back().insert(steps.back().end(), others.begin(), others.end());
  return steps;
}

// While the chosen tokens equal the drafts, their logits are already there.
void Scheduler::write_alone(Job& job) {
  Generation& generation = *job.generation;
  Sequence& sequence = job.sequence();
  std::vector<Token> rows;
  if (speculation_ != nullptr) {
    if (std::exchange(speculating_, &job) != &job) speculation_->start(generation.sampling());
    speculation_->observe(generation.text());
    // The last token of a reply needs no logits, so it is not worth a row.
    const int most =
        std::min({generation.tokens_left() - 1, sequence.draft_room(), runner_.exact_rows() - 1});
    if (runner_.head() != nullptr) runner_.head()->follow(sequence);
    rows = speculation_->draft(generation.text(), generation.length(), most,
                               generation.events().cancel);
  }
  rows.insert(rows.begin(), generation.text().back());
  const int drafts = int(rows.size()) - 1;

  runner_.want_shortlists(generation.reads_shortlists());
  runner_.prepare_drafts(sequence, rows);
  const Stopwatch stepping;
  runner_.evaluate_drafts(sequence, rows);
  if (speculation_ != nullptr) speculation_->costs.record(drafts + 1, stepping.seconds());
  ++stats_.steps;

  generation.reply().drafted_tokens += drafts;
  Job* const self = &job;
  int row = 0;
  for (;; ++row) {
    choose(job, row);
    await_choices({&self, 1});
    if (row == drafts || job.phase == Job::Phase::Choosing || job.error ||
        job.next != Generation::Next::Step || generation.text().back() != rows[row + 1]) {
      break;
    }
    ++generation.reply().accepted_tokens;
    speculation_->observe(generation.text());
  }
  sequence.take_back(drafts - row);
  go_on(job);
}

void Scheduler::write_together(const Jobs& jobs) {
  std::vector<Extension> extensions;
  bool wants_shortlists = false, has_seed = false;
  for (Job* job : jobs) {
    extensions.push_back({&job->sequence(), job->generation->text().last(1)});
    wants_shortlists |= job->generation->reads_shortlists();
    has_seed |= job->generation->settings().sampling.seed.has_value();
  }
  runner_.want_shortlists(wants_shortlists);
  runner_.evaluate_each(extensions, has_seed);
  ++stats_.steps;
  std::vector<int> rows;
  for (int row = 0; row < std::ssize(jobs); ++row) {
    attempt({&jobs[row], 1}, [&] {
      if (!runner_.logits().are_finite(row, 1)) runner_.fail_on_logits(jobs[row]->sequence());
      rows.push_back(row);
    });
  }
  // A GPU idles until the last token is chosen. Beside the CPU's own steps that takes no time.
  const int count = int(rows.size());
  run_in_parallel(count, runner_.logits().comes_from_gpu() ? divide_up(count, rows_a_thread) : 1,
                  [&](int i) { choose(*jobs[rows[i]], rows[i]); });
  await_choices(jobs);
  for (Job* job : jobs) go_on(*job);
}

// A grammar may take seconds over one token, so among other tasks it gets a thread.
void Scheduler::choose(Job& job, int row) {
  job.phase = Job::Phase::Writing;
  const auto choose_from = [&job](const LogitRow& logits) {
    try {
      job.next = job.generation->choose(logits);
    } catch (const DeviceLost&) {
      throw;
    } catch (...) {
      job.error = std::current_exception();
    }
  };
  if (job.home != nullptr || !job.generation->is_constrained()) {
    return choose_from({runner_.logits(), row});
  }
  job.has_chosen = false;
  job.choice = std::async(std::launch::async, [this, &job, choose_from,
                                               copy = runner_.logits().copy_of(row)]() mutable {
    choose_from({copy});
    const std::scoped_lock lock(mutex_);
    job.has_chosen = has_news_ = true;
    wake_.notify_one();
  });
  job.phase = Job::Phase::Choosing;
}

// One that takes longer than a step misses the next, and take_news() picks it up.
void Scheduler::await_choices(std::span<Job* const> jobs) {
  constexpr double least_wait = 0.002, longest_wait = 0.05;
  const auto deadline =
      std::chrono::steady_clock::now() +
      std::chrono::duration<double>(std::clamp(writing_seconds_, least_wait, longest_wait));
  for (Job* job : jobs) {
    if (job->phase != Job::Phase::Choosing ||
        job->choice.wait_until(deadline) != std::future_status::ready)
      continue;
    job->choice.get();
    job->phase = Job::Phase::Writing;
  }
}

// After a choice, unless that is still being made.
void Scheduler::go_on(Job& job) {
  if (job.choice.valid() || job.phase == Job::Phase::Over) return;
  job.phase = Job::Phase::Writing;
  if (!job.error && job.next == Generation::Next::Step) return;
  job.generation->reply().generation_seconds += job.writing.seconds();
  if (job.error || job.next == Generation::Next::Stop) {
    job.phase = Job::Phase::Over;
  } else {
    begin_reading(job);
  }
}

}  // namespace gannet
