#include <algorithm>
#include <cmath>
#include <deque>
#include <thread>

#include "app/cli/options/llama_flags.h"
#include "app/cli/options/model_source.h"
#include "app/cli/values.h"
#include "app/commands/bench/plot.h"
#include "app/commands/bench/report.h"
#include "app/commands/commands.h"
#include "app/layout.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace {

constexpr int steps_of_rows = 16;  // In a repetition of --rows.

// The values to try for one of the compute flags.
struct Axis {
  Setter set;  // It writes to `Options::compute`.
  std::vector<std::string> values;
};

struct Options {
  std::vector<ModelSource> models;
  HubOptions hub;
  ComputeOptions compute;
  std::vector<Axis> axes;
  std::set<std::string> given;  // Long names of flags.
  std::vector<int> prompts, generations, rows, streams, depths;
  std::vector<BenchTest> combined;
  std::vector<double> acceptances;
  DraftOptions drafts;
  BenchMethod method;
  int delay = 0;
  bool limits = false;
  bool progress_lines = false;
  std::string format = "md", error_format, plot;
};

std::vector<std::string> list_items(const std::string& list) {
  std::vector<std::string> items = split(list, ',');
  if (items.empty()) fail("the list is empty");
  return items;
}

Setter append_counts(std::vector<int>& target) {
  return [&target](const std::string& list) {
    for (const std::string& range : list_items(list)) {
      for (const int count : parse_range(range, 0)) target.push_back(count);
    }
  };
}

// Declares a flag that takes a list of what `single` takes.
void declare_axis(Flags& flags, const Flag& single, Options& options) {
  const size_t index = options.axes.size();
  options.axes.push_back({single.set});
  const auto append = [&options, index, single](const std::string& list) {
    Axis& axis = options.axes[index];
    for (const std::string& item : list_items(list)) {
      if (single.value != "N" || item.find('-', 1) == std::string::npos) {
        axis.values.push_back(item);
        continue;
      }
      for (const int value : parse_range(item, 0)) axis.values.push_back(std::to_string(value));
    }
    for (const std::string& value : axis.values) axis.set(value);  // To refuse a bad one now.
    options.given.insert(single.names.back());
  };
  flags.add(single.value + ",...", single.help, append).names = single.names;
}

// The first axis varies the slowest, so that a model is loaded as seldom as may be.
void combine(Options& options, size_t axis, std::vector<ComputeOptions>& combinations) {
  if (axis == options.axes.size()) return combinations.push_back(options.compute);
  if (options.axes[axis].values.empty()) return combine(options, axis + 1, combinations);
  for (const std::string& value : options.axes[axis].values) {
    options.axes[axis].set(value);
    combine(options, axis + 1, combinations);
  }
}

std::vector<BenchTest> list_tests(const Options& options) {
  const auto or_default = [](const std::vector<int>& given, int fallback) {
    return given.empty() ? std::vector{fallback} : given;
  };
  std::vector<BenchTest> tests;
  for (const int depth : or_default(options.depths, 0)) {
    const auto add = [&](int prompt, int generated, int rows = 0) {
      if (int64_t(prompt) + generated + depth > INT_MAX) throw UsageError("a test is too long");
      if (prompt + generated > 0) tests.push_back({prompt, generated, depth, rows});
    };
    for (const int streams : options.streams) {
      for (const int prompt : or_default(options.prompts, 512)) {
        for (const int generated : or_default(options.generations, 128)) {
          if (prompt == 0 || generated == 0)
            throw UsageError("-np needs both a prompt and tokens to generate");
          add(prompt, generated);
          tests.back() = {.generated = generated, .depth = depth + prompt, .streams = streams};
        }
      }
    }
    if (!options.streams.empty()) continue;
    for (const int prompt : or_default(options.prompts, 512)) add(prompt, 0);
    for (const int generated : or_default(options.generations, 128)) add(0, generated);
    for (const BenchTest& test : options.combined) add(test.prompt, test.generated);
    for (const int rows : options.rows) add(0, rows * steps_of_rows, rows);
  }
  if (tests.empty()) throw UsageError("there is nothing to time: -p and -n are both 0");
  return tests;
}

// The same tests again with a drafter. A prompt's does not depend on the acceptance.
std::vector<BenchTest> list_drafting_tests(const Options& options) {
  if (options.acceptances.empty() && options.drafts.has_model()) {
    throw UsageError("a drafter is timed only with --acceptance");
  }
  if (!options.acceptances.empty() && options.drafts.most_drafts == 0) {
    throw UsageError("--acceptance needs at least one draft in a step");
  }
  std::vector<BenchTest> tests;
  for (BenchTest test : list_tests(options)) {
    if (test.rows > 0 || test.streams > 0) continue;
    for (const double acceptance : options.acceptances) {
      test.acceptance = acceptance;
      tests.push_back(test);
      if (test.generated == 0) break;
    }
  }
  return tests;
}

std::string model_type(const gguf::File& file, const ModelInfo& model) {
  const double count = double(model.parameters);
  const std::string size = count < 1e9 ? fmt::format("{:.0f}M", count / 1e6)
                                       : fmt::format("{}B", std::round(count / 1e8) / 10);
  return fmt::format("{} {} {}", model.architecture, size, file_type_label(file.metadata()));
}

bool loads_alike(const ComputeOptions& a, const ComputeOptions& b) {
  return a.device_names == b.device_names && a.fit == b.fit &&
         a.device.threads == b.device.threads && a.device.cpu_isa == b.device.cpu_isa;
}

BenchSplit split_of(const Layout& layout) {
  const DeviceChoice& choice = layout.choice();
  const Placement& placement = layout.fit().placement;
  const auto is_gpu = [&](int device) {
    return choice.devices[device]->info().kind != DeviceInfo::Kind::Cpu;
  };
  BenchSplit split{.gpu_layers = int(std::ranges::count_if(placement.layers, is_gpu)) +
                                 int(is_gpu(placement.output)),
                   .expert_layers = placement.expert_layers};
  for (int i = 0; i < choice.chosen; ++i) {
    split.devices.push_back(choice.devices[i]->info().name);
    split.layers.push_back(double(std::ranges::count(placement.layers, i)));
  }
  if (layout.fit().bytes[choice.cpu] > 0)
    split.threads = choice.devices[choice.cpu]->info().threads;
  return split;
}

class Benchmark {
 public:
  explicit Benchmark(Options& options)
      : options_(options),
        tests_(list_tests(options)),
        drafting_tests_(list_drafting_tests(options)) {
    options.drafts.by_head = options.drafts.needs_head = !options.drafts.has_model();
    if (!options.acceptances.empty()) options.given.insert("--acceptance");
    if (options.models.empty()) options.models.emplace_back();
    if (!options.compute.device.gpu_features_off.empty()) options.given.insert("--gpu-off");
    combine(options, 0, combinations_);
    reports_.emplace_back(options.format, Stream::Out, options.given, options.method.profile);
    if (!options.error_format.empty()) {
      reports_.emplace_back(options.error_format, Stream::Err, options.given,
                            options.method.profile);
    }
    options.method.profile |= options.limits;  // It counts the multiplications.
  }

  ExitCode run() {
    if (is_lender()) return lend();
    if (!options_.plot.empty()) check_writable(options_.plot, plot_file);  // Fails before the work.
    std::deque<gguf::File> files;                                          // Likewise.
    for (const ModelSource& source : options_.models) {
      files.push_back(open_model(source, options_.hub, options_.compute.changes, Needs::Weights));
    }
    std::deque<DraftFiles> drafters;
    for (const gguf::File& file : files) {
      drafters.emplace_back(
          file, drafting_tests_.empty() ? DraftOptions{.most_drafts = 0} : options_.drafts,
          options_.hub);
    }
    for (; !files.empty(); drafters.pop_front(), files.pop_front()) {
      run_model(files.front(), nullptr);
      if (!drafting_tests_.empty()) run_model(files.front(), &drafters.front());
    }
    for (BenchReport& report : reports_) report.finish();
    if (!options_.plot.empty()) write_atomically(options_.plot, plot_file, plot_svg(results_));
    return ExitCode::Success;
  }

 private:
  using Combination = std::vector<ComputeOptions>::const_iterator;

  // The first after `compute` for which the model must be loaded again.
  Combination next_load(Combination compute) const {
    return std::find_if(compute, combinations_.end(),
                        [&](const ComputeOptions& other) { return !loads_alike(*compute, other); });
  }

  ExitCode lend() const {
    for (const ModelSource& source : options_.models) {
      const gguf::File file =
          open_model(source, options_.hub, options_.compute.changes, Needs::Weights);
      for (int run = 0; run < (drafting_tests_.empty() ? 1 : 2); ++run) {
        for (auto at = combinations_.begin(); at != combinations_.end(); at = next_load(at))
          lend_device(file, *at);
      }
    }
    return ExitCode::Success;
  }

  // Tests with drafters load the model anew, so that the others run without its draft head.
  void run_model(const gguf::File& file, const DraftFiles* drafters) {
    const std::vector<BenchTest>& tests = drafters != nullptr ? drafting_tests_ : tests_;
    const gguf::File* const head = drafters != nullptr ? drafters->head() : nullptr;
    std::optional<Tokenizer> tokenizer;
    if (drafters != nullptr) tokenizer.emplace(file.metadata());
    for (auto compute = combinations_.cbegin(); compute != combinations_.end();) {
      ComputeOptions longest = *compute;
      for (const BenchTest& test : tests) {
        longest.session.context =
            std::max(longest.session.context, test.depth + test.prompt + test.generated);
        longest.fit.sequences = std::max(longest.fit.sequences, test.streams);
      }
      Layout layout(file, longest, head);
      if (head != nullptr && !layout.fit().has_head) fail("there is no room for the draft head");
      std::optional<BenchDrafter> drafter;
      if (tokenizer) {
        drafter.emplace(BenchDrafter{*drafters, layout, *tokenizer, options_.drafts.most_drafts});
      }
      BenchResult result{.device = layout.first_device(), .split = split_of(layout)};
      if (options_.limits) {
        if (result.device.kind != DeviceInfo::Kind::Cpu) fail("--limits measures only the CPU");
        result.limits = measure_cpu_limits(compute->device);
      }
      reset_peak_resident_bytes();
      const auto model = layout.load();
      result.model = model->info();
      result.model_type = model_type(file, result.model);
      for (const auto end = next_load(compute); compute != end; ++compute) {
        result.compute = *compute;
        for (const BenchTest& test : tests) {
          result.test = test;
          if (drafter) result.test.drafter = head != nullptr ? "draft-mtp" : "draft-simple";
          run_test(file, *model, layout.fit().room, drafter ? &*drafter : nullptr, result);
        }
      }
    }
  }

  void run_test(const gguf::File& file, const Model& model, const Room& room,
                const BenchDrafter* drafter, BenchResult result) {
    const BenchTest& test = result.test;
    std::this_thread::sleep_for(std::chrono::seconds(options_.delay));
    const size_t total =
        options_.models.size() * combinations_.size() * (tests_.size() + drafting_tests_.size());
    const auto show_phase = [&](std::string_view phase) {
      (options_.progress_lines ? note : show_status)(
          fmt::format("Test {}/{}, {}: {}", results_.size() + 1, total, test.name(), phase));
    };
    result.started = std::time(nullptr);
    result.measurement =
        test.streams > 0
            ? measure_streams(file, model, result.compute, test, options_.method, room, show_phase)
            : measure(file, model, result.compute, test, options_.method, drafter, show_phase);
    for (BenchReport& report : reports_) report.add(result);
    results_.push_back(std::move(result));
  }

  Options& options_;
  std::vector<BenchTest> tests_, drafting_tests_;
  std::vector<ComputeOptions> combinations_;
  std::vector<BenchReport> reports_;
  std::vector<BenchResult> results_;
};

void declare_test_flags(Flags& flags, Options& options) {
  flags.group("Tests (a list may hold ranges: 1-4, 0-1024+256, 128-1024*2)");
  flags.add("-p --n-prompt N,...", "Prompt sizes (default: 512)", append_counts(options.prompts));
  flags.add("-n --n-gen N,...", "Tokens to generate (default: 128)",
            append_counts(options.generations));
  flags.add("-pg --prompt-gen P,G", "A prompt and then generation, as one test",
            [&](const std::string& pair) {
              const auto counts = split(pair, ',');
              if (counts.size() != 2) fail("expected two counts, as in 512,128, not '{}'", pair);
              options.combined.push_back(
                  {int(parse_integer(counts[0], 0)), int(parse_integer(counts[1], 0))});
            });
  flags.add("--rows N,...", "Steps of N tokens with logits for each, as speculation runs them",
            [&](const std::string& list) {
              append_counts(options.rows)(list);
              const auto [least, most] = std::ranges::minmax(options.rows);
              if (least < 1 || most > small_step_rows) fail("expected 1 to {}", small_step_rows);
            });
  flags.add("-np -npl --parallel N,...",
            "Time N replies at once, each of -n tokens after a prompt of -p",
            [&](const std::string& list) {
              append_counts(options.streams)(list);
              if (std::ranges::min(options.streams) < 1) fail("expected at least 1");
            });
  flags.add("--acceptance P,...",
            "Also run each test with the draft head or -md, accepting each draft by this chance",
            [&](const std::string& list) {
              for (const std::string& chance : list_items(list)) {
                options.acceptances.push_back(parse_real(chance, 0, 1));
              }
            });
  declare_drafter_flags(flags, options.drafts);
  flags.add("-d --n-depth N,...", "Tokens already in the context (default: 0)",
            append_counts(options.depths));
  flags.add("-r --repetitions N", "Timed runs of each test (default: 5)",
            store(options.method.repetitions, 1));
  flags.add("--no-warmup", "Skip the untimed first run", assign(options.method.warm_up, false));
  flags.add("--delay SECONDS", "Rest before each test", store(options.delay, 0));
  flags.add("--profile", "Also time each kernel", assign(options.method.profile, true));
  flags.add("--limits", "Show rates as shares of the CPU's measured limits",
            assign(options.limits, true));
}

void declare_report_flags(Flags& flags, Options& options) {
  const auto store_format = [](std::string& target) {
    return
        [&target](const std::string& name) { target = parse_choice(name, BenchReport::formats); };
  };
  declare_output_flags(flags);
  flags.add(fmt::format("-o --output {}", BenchReport::formats), "The format of stdout",
            store_format(options.format));
  flags.add("-oe --output-err FORMAT", "A second report, on stderr",
            store_format(options.error_format));
  flags.add("--progress", "Print progress as lines, also with no terminal",
            assign(options.progress_lines, true));
  flags.add("--plot FILE", "Draw the rate against depth or size, as SVG", store(options.plot));
}

void declare_list_flags(Flags& flags, Options& options) {
  flags.group("Model");
  flags.add("-m --model FILE,...", "GGUF files", [&](const std::string& list) {
    for (const std::string& path : list_items(list)) options.models.push_back({.path = path});
  });
  flags.add("-hf -hfr --hf-repo OWNER/REPO[:QUANT],...", "Hugging Face models",
            [&](const std::string& list) {
              for (const std::string& name : list_items(list)) {
                options.models.push_back({.repository = name});
              }
            });
  declare_hub_flags(flags, options.hub);

  Flags singles;
  declare_compute_flags(singles, options.compute);
  singles.add("-fa --flash-attn 0|1", "Accepted: attention is always fused",
              [](const std::string& mode) { parse_choice(mode, "0|1|-1|on|off|auto"); });
  singles.add("-mmp --mmap 0|1", "Accepted: the file is always mapped", parse_switch);
  flags.group("Device");
  for (const Flag& single : singles.all()) declare_axis(flags, single, options);
}

}  // namespace

Subcommand bench_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  declare_test_flags(flags, *options);
  declare_list_flags(flags, *options);
  declare_kernel_flags(flags, options->compute);
  declare_report_flags(flags, *options);
  declare_llama_flags(flags);
  return {.name = "bench",
          .summary = "Time prompts and generation, as llama-bench does",
          .examples = {"gannet bench -m model.gguf",
                       "gannet bench -m model.gguf -d 0-8192+2048 --plot depth.svg",
                       "gannet bench -m model.gguf -p 0 -t 1,2,4 -o json"},
          .flags = std::move(flags),
          .run = [options] { return Benchmark(*options).run(); }};
}

}  // namespace gannet::app
