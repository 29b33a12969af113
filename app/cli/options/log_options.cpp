#include "app/cli/options/log_options.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/basic_file_sink.h>

#include <mutex>

#include "app/cli/values.h"
#include "app/terminal/output.h"
#include "app/version.h"
#include "engine/files/atomic_file.h"
#include "kernels/base/log.h"

namespace gannet::app {
namespace {

constexpr FileKind log_file{"one of gannet's logs", "gannet log 1\n"};
constexpr int info_verbosity = 3, debug_verbosity = 4;  // As llama.cpp numbers them.

struct LogOptions {
  std::optional<int> verbosity;
  std::string file;
} options;

// It goes through note(), which makes way for progress bars and shows file names as text.
class NoteSink : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    note({line.data(), line.size() - 1});  // Without its newline.
  }
  void flush_() override {}
};

void add_sink(spdlog::sink_ptr sink, const char* pattern) {
  sink->set_pattern(pattern);
  logger().sinks().push_back(std::move(sink));
}

}  // namespace

void declare_log_flags(Flags& flags) {
  flags.add("-v --log-verbose --verbose", "Say which device and kernels run, why, and the times",
            [](const std::string&) { options.verbosity = debug_verbosity; });
  flags.add("-lv --log-verbosity --verbosity N", "3 for the main lines of that, and 4 for all",
            [](const std::string& level) { options.verbosity = parse_integer(level, INT_MIN); });
  flags.add("--log-file FILE", "Add that log to a file, and not to stderr", store(options.file));
}

void start_log() {
  const int verbosity = options.verbosity.value_or(options.file.empty() ? 0 : info_verbosity);
  if (verbosity < info_verbosity) return;
  if (options.file.empty()) {
    add_sink(std::make_shared<NoteSink>(), "%T.%e %v");
  } else {
    AtomicFile file(options.file, log_file);  // It refuses a file of another kind.
    std::error_code absent;
    if (std::filesystem::file_size(options.file, absent) == 0 || absent) {
      file.write(log_file.signature);
      file.commit();
    }
    add_sink(std::make_shared<spdlog::sinks::basic_file_sink_mt>(options.file),
             "%Y-%m-%d %T.%e %P %v");
  }
  logger().set_level(verbosity == info_verbosity ? spdlog::level::info : spdlog::level::debug);
  logger().flush_on(spdlog::level::debug);
  log_info("gannet {}", version());
}

}  // namespace gannet::app
