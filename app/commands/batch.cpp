#include <deque>

#include "app/batch/record.h"
#include "app/batch/results.h"
#include "app/cli/options/llama_flags.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/input.h"
#include "app/loaded_service.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

// Records are read ahead of the oldest one that has no result, but only so far.
constexpr size_t most_records = 256, most_record_bytes = 64 << 20;

struct Options {
  // Records seldom go on from each other, so only a few prefixes are worth their memory.
  ServiceOptions service{.scheduler = {.is_interactive = false, .most_kept = 8}};
  std::string input = "-";
  std::string output;
  bool takes_lines = false;
};

// One thread reads and submits records, one writes their results, and the caller's runs the model.
class Job {
 public:
  Job(LineFile& input, Results& results, RecordRules rules, protocols::Service& service)
      : input_(input), results_(results), rules_(std::move(rules)), service_(service) {}

  void run(Line first) {
    auto reader = std::async(std::launch::async, [&] { read(std::move(first)); });
    auto writer = std::async(std::launch::async, [&] { write(); });
    try {
      service_.scheduler().run();
    } catch (...) {
      stop();
      throw;
    }
    writer.get();
    reader.get();
  }

 private:
  // If the input fails, the records before that are still finished.
  void read(Line first) {
    const auto finish = [&] {
      service_.scheduler().close();
      const std::scoped_lock lock(mutex_);
      is_all_read_ = true;
      changed_.notify_all();
    };
    try {
      for (std::optional line = std::move(first); line && !is_stopped_;
           line = input_.next(&is_stopped_)) {
        auto record = std::make_unique<Record>(*line, results_.head_of(*line), rules_, service_);
        std::unique_lock lock(mutex_);
        if (is_stopped_) break;
        records_.push_back(std::move(record));
        changed_.notify_all();
        changed_.wait(lock, [&] {
          return records_.empty() ||
                 (records_.size() < most_records &&
                  records_.back()->end() - records_.front()->end() < most_record_bytes) ||
                 is_stopped_;
        });
      }
    } catch (...) {
      finish();
      throw;
    }
    finish();
  }

  void write() try {
    ProgressBar bar;
    const auto size = double(input_.size());
    size_t done = 0;
    while (Record* const record = oldest()) {
      if (const std::optional<protocols::Json> result = record->take_result()) {
        results_.write(*result);
        done = record->end();
        const std::scoped_lock lock(mutex_);
        records_.pop_front();
        changed_.notify_all();
      }
      const std::string count = fmt::format("{} done", results_.counts().lines);
      size > 0 ? bar.update("Answering", double(done) / size, count) : show_status(count);
    }
  } catch (...) {
    stop();
    const std::scoped_lock lock(mutex_);
    records_.clear();  // That cancels them.
    throw;
  }

  Record* oldest() {  // Null once there will be no more.
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !records_.empty() || is_all_read_; });
    return records_.empty() ? nullptr : records_.front().get();
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }

  LineFile& input_;
  Results& results_;
  const RecordRules rules_;
  protocols::Service& service_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::unique_ptr<Record>> records_;  // In the input's order.
  bool is_all_read_ = false;
  std::atomic<bool> is_stopped_ = false;
};

ExitCode batch(const Options& options) {
  const ReplyOptions& reply = options.service.reply;
  if (is_lender()) return lend_device(reply.model, reply.hub, reply.compute);
  if (options.input == "-" && stdin_is_terminal())
    throw UsageError("there are no records: name a file, or pipe them in");
  if (reply.system && reply.templated == false)
    throw UsageError("a system prompt needs the chat template, which -no-cnv turns off");
  ReplyRules rules = reply.read_rules();
  const std::optional<std::string> system = reply.system_prompt();
  RecordRules records{.takes_lines = options.takes_lines,
                      .instruction = reply.prompt.read(PromptSource::Input::Never)};
  const auto text_of = [](const std::optional<SourceText>& source) {
    return source ? source->text : "";
  };
  const std::string model =
      std::filesystem::path(reply.model.path).filename().string() + reply.model.repository;

  LineFile input(options.input);
  Results results(
      options.output,
      fmt::format("{:?} {:?} {:?} {:?} {:?} {}", model, system.value_or(""), records.instruction,
                  text_of(rules.schema), text_of(rules.grammar), options.takes_lines));
  results.resume(input);
  const Results::Counts& counts = results.counts();
  if (counts.lines > 0)
    note(fmt::format("{} has {} results already.", options.output, counts.lines));
  if (std::optional<Line> first = input.next()) {
    LoadedService loaded(options.service, std::move(rules), system);
    records.is_templated = loaded.speaker().chat_template() != nullptr;
    Job(input, results, std::move(records), loaded.service()).run(std::move(*first));
  }
  if (counts.errors > 0)
    fail(R"({} of {} records failed: their results have an "error")", counts.errors, counts.lines);
  if (counts.faults == 0) return ExitCode::Success;
  print_error(fmt::format(R"({} of {} answers are not whole: their results have a "fault")",
                          counts.faults, counts.lines));
  return ExitCode::Incomplete;
}

}  // namespace

Subcommand batch_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  flags.group("Records");
  flags.add("[FILE]", "JSON Lines (default: standard input)", store(options->input));
  flags.add("--lines", "Each line is a prompt", assign(options->takes_lines, true));
  flags.add("-o --output FILE", "Write the results here, and go on from those that it has",
            store(options->output));
  flags.add(
      "-p --prompt TEXT", "An instruction to put before each prompt",
      [&prompt = options->service.reply.prompt](const std::string& text) { prompt.text = text; });
  declare_service_flags(flags, options->service);
  declare_llama_flags(flags);
  return {.name = "batch",
          .summary = "Answer many prompts at once, from JSON Lines",
          .examples = {"gannet batch -m model.gguf requests.jsonl -o results.jsonl",
                       R"(gannet batch --lines -p "Name the bird" -jf bird.json < sightings.txt)"},
          .flags = std::move(flags),
          .run = [options] { return batch(*options); },
          .is_configured = true};
}

}  // namespace gannet::app
