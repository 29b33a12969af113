#include "app/cli/options/compute_options.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "engine/tuning/proof.h"

namespace gannet::app {
namespace {

constexpr std::string_view cache_formats = "f16|q8_0|q4_0";
// Of all the back ends, so that a misspelt one is refused whichever device is picked.
constexpr std::string_view gpu_features =
    "integer-dot|coopmat|dot2|subgroups|f16|mma|command-buffers|graphs|dependent-launch|bulk-copy|"
    "clusters|wgmma";

Setter store_cache_format(Format& target) {
  return [&target](const std::string& name) {
    for (const auto& [absent, nearest] : {std::pair{"bf16", "f16"},
                                          {"f32", "f16"},
                                          {"q5_0", "q8_0"},
                                          {"q5_1", "q8_0"},
                                          {"q4_1", "q4_0"},
                                          {"iq4_nl", "q4_0"}}) {
      if (name == absent) fail("gannet keeps no cache in {}: the nearest is {}", name, nearest);
    }
    target = find_format(parse_choice(name, cache_formats))->format;
  };
}

// `bench` takes commas for lists of settings, so slashes part a setting too.
std::vector<std::string> parts_of(std::string list) {
  std::ranges::replace(list, '/', ',');
  return split(list, ',');
}

std::vector<std::string> parse_devices(const std::string& list) {
  std::vector<std::string> names;
  for (std::string name : parts_of(list)) {
    if (name == "none" || name == "cpu") name = "CPU";
    if (name == "auto") name = "";
    if (std::ranges::count(names, name) != 0) fail("{} is named twice", name);
    names.push_back(name);
  }
  if (names.empty()) names.emplace_back();
  return names;
}

std::vector<double> parse_shares(const std::string& list) {
  std::vector<double> shares;
  for (const std::string& share : parts_of(list)) shares.push_back(parse_real(share, 0, 1e15));
  if (std::ranges::none_of(shares, std::identity())) shares.clear();
  return shares;
}

size_t parse_size(const std::string& text) {
  for (const auto& [unit, shift] :
       {std::pair{"M", 20}, {"MB", 20}, {"MiB", 20}, {"G", 30}, {"GB", 30}, {"GiB", 30}}) {
    if (!text.ends_with(unit)) continue;
    return size_t(std::ldexp(parse_real(text.substr(0, text.rfind(unit)), 0, 1e9), shift));
  }
  fail("expected a size such as 4G or 512M, not '{}'", text);
}

// Once, though `bench` opens its devices for each setting.
void note_missing_gpu() {
  static bool is_said = false;
  if (std::exchange(is_said, true)) return;
  note("-ngl asks for a GPU, but none suits, so the CPU runs the model: see `gannet devices`");
}

}  // namespace

SessionOptions ComputeOptions::session_options() const {
  SessionOptions options = session;
  options.batch = std::min(session.batch, logical_batch);
  return options;
}

void declare_compute_flags(Flags& flags, ComputeOptions& options) {
  flags.group("Device");
  flags
      .add("-dev --device NAME",
           "CPU, CUDA0, Vulkan0, OpenCL0, SYCL0, or several (default: the best GPU, else the CPU)",
           [&](const std::string& names) { options.device_names = parse_devices(names); })
      .environment = "LLAMA_ARG_DEVICE";
  flags
      .add("-ngl --gpu-layers --n-gpu-layers N", "Layers on the GPU (default: as many as fit)",
           [&](const std::string& text) {
             const int count = text == "auto"  ? -1
                               : text == "all" ? -2
                                               : int(parse_integer(text, -2));
             options.fit.gpu_layers = count == -2 ? INT_MAX : count;
             if (count == -1) options.fit.gpu_layers.reset();
           })
      .environment = "LLAMA_ARG_N_GPU_LAYERS";
  flags.add(
      "-ncmoe --n-cpu-moe N", "Keep the experts of the first N layers on the CPU",
      [&](const std::string& count) { options.fit.expert_layers = int(parse_integer(count, 0)); });
  flags.add("-ts --tensor-split SHARES", "Each device's or rank's share of the layers, as in 3/1",
            [&](const std::string& list) { options.fit.shares = parse_shares(list); });
  flags
      .add("-t --threads N", "CPU threads (default: as many as are allowed)",
           [&](const std::string& count) {
             options.device.threads = std::max(0, int(parse_integer(count, -1, 1024)));
           })
      .environment = "LLAMA_ARG_THREADS";
  flags.add("-b --batch-size N", "The most tokens in one call (default: 2048)",
            store(options.logical_batch, 1));
  flags.add("-ub --ubatch-size N", "The most tokens in one step (default: 512)",
            store(options.session.batch, 1));
  flags.add(fmt::format("-ctk --cache-type-k {}", cache_formats), "The key cache's format",
            store_cache_format(options.session.key_cache));
  flags.add(fmt::format("-ctv --cache-type-v {}", cache_formats), "The value cache's format",
            store_cache_format(options.session.value_cache));
  flags.add("--cpu-isa NAME", "Force an instruction set: see `gannet devices`",
            store(options.device.cpu_isa));
}

void declare_kernel_flags(Flags& flags, ComputeOptions& options) {
  flags.group("Device");
  flags.add("-cmoe --cpu-moe", "Keep all experts on the CPU",
            [&](const std::string&) { options.fit.expert_layers = INT_MAX; });
  flags.add("-ot --override-tensor PATTERN=CPU,...", "Keep as many experts on the CPU as match",
            [&](const std::string& list) { add_tensor_rules(list, options.tensor_rules); });
  flags.add("--device-memory SIZE", "The most memory to use on each device, as in 4G",
            [&](const std::string& size) { options.fit.cap = parse_size(size); });
  if (flags.find("--fit") == nullptr) {  // `inspect` has its own.
    flags.add("-fit --fit [on|off]", "Heed how much memory there is (default: on)",
              [&](const std::string& mode) {
                options.fit.heeds_memory = mode.empty() || parse_switch(mode);
              });
  }
  flags.add("-nr --no-repack", "On the CPU, run from the mapped file",
            assign(options.device.repack, false));
  flags.add("--no-fuse", "Run each operation as its own command",
            assign(options.session.fuse, false));
  flags.add("--gpu-off FEATURE,...", "Do without these features of the GPU",
            [&](const std::string& list) {
              for (const std::string& name : split(list, ',')) {
                options.device.gpu_features_off.push_back(parse_choice(name, gpu_features));
              }
            });
  flags.add(
      "--gpu-family NAME", "Run as nvidia, intel, adreno or generic; on CUDA, ampere or turing",
      [&](const std::string& name) {
        options.device.gpu_family = parse_choice(name, "nvidia|intel|adreno|generic|ampere|turing");
      });
  flags.add("--no-gpu-check", "Use a GPU as it is: not checked, and not as it was tuned",
            assign(options.proves_gpus, false));
  flags.add("--list-devices", "As `gannet devices`",
            [](const std::string&) { throw QuietExit{devices_command().run()}; });
  declare_change_flags(flags, options.changes);
}

void declare_context_flag(Flags& flags, ComputeOptions& options, std::string help) {
  flags.add("-c --ctx-size N", std::move(help), store(options.session.context, 0)).environment =
      "LLAMA_ARG_CTX_SIZE";
}

std::vector<std::unique_ptr<Device>> open_devices(const ComputeOptions& options,
                                                  const Graph* graph) {
  std::vector<std::unique_ptr<Device>> devices;
  for (const std::string& name :
       options.fit.gpu_layers == 0 ? std::vector<std::string>{"CPU"} : options.device_names) {
    if (graph != nullptr && options.proves_gpus) {
      const DeviceRequest request{{*graph, options.session}, options.device, note};
      devices.push_back(open_proven_device(name, request, options.device_names.size() == 1));
    } else {
      devices.push_back(gannet::open_device(name, options.device));
    }
    const bool found_no_gpu = name.empty() && devices.back()->info().kind == DeviceInfo::Kind::Cpu;
    if (found_no_gpu && options.fit.gpu_layers) note_missing_gpu();
  }
  return devices;
}

std::unique_ptr<Device> open_device(const ComputeOptions& options, std::string_view user,
                                    const Graph* graph) {
  if (options.device_names.size() > 1) throw UsageError(fmt::format("{} takes one device", user));
  return std::move(open_devices(options, graph)[0]);
}

std::string describe(const DeviceInfo& device) {
  std::string text = fmt::format("{} ({}", device.name, device.description);
  if (!device.features.empty()) text += ", " + device.features;
  if (device.threads > 0) {
    text += fmt::format(", {} thread{}", device.threads, device.threads == 1 ? "" : "s");
  }
  return text + ")";
}

}  // namespace gannet::app
