#include "app/options/compute_options.h"

#include <algorithm>

#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/progress_bar.h"
#include "models/registry.h"

namespace gannet::app {
namespace {

constexpr std::string_view cache_formats = "f16|q8_0|q4_0";

Setter store_cache_format(Format& target) {
  return [&target](const std::string& name) {
    target = find_format(parse_choice(name, cache_formats))->format;
  };
}

std::string parse_device(const std::string& name) {
  if (name.find_first_of(",/") != std::string::npos) fail("a model runs on one device");
  if (name == "none" || name == "cpu") return "CPU";
  return name == "auto" ? "" : name;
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
      .add("-dev --device NAME", "CPU, Vulkan0, OpenCL0... (default: the best GPU, else the CPU)",
           [&](const std::string& name) { options.device_name = parse_device(name); })
      .environment = "LLAMA_ARG_DEVICE";
  flags
      .add("-ngl --gpu-layers --n-gpu-layers N", "0 for the CPU; any other number, all layers",
           [&](const std::string& count) {
             options.gpu_layers = count == "auto" || count == "all" ? -1 : parse_integer(count, -2);
           })
      .environment = "LLAMA_ARG_N_GPU_LAYERS";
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
  flags.add("-nr --no-repack", "On the CPU, run from the mapped file",
            assign(options.device.repack, false));
  flags.add("--no-fuse", "Run each operation as its own command",
            assign(options.session.fuse, false));
  flags.add("--gpu-off FEATURE,...", "Do without these features of the GPU",
            [&](const std::string& list) {
              for (const std::string& name : split(list, ',')) {
                options.device.gpu_features_off.push_back(name);
              }
            });
  flags.add("--gpu-family NAME", "OpenCL's geometry: nvidia, intel, adreno or generic",
            store(options.device.gpu_family));
  flags.add("--list-devices", "As `gannet devices`",
            [](const std::string&) { throw QuietExit{devices_command().run()}; });
}

void declare_context_flag(Flags& flags, ComputeOptions& options, std::string help) {
  flags.add("-c --ctx-size N", std::move(help), store(options.session.context, 0)).environment =
      "LLAMA_ARG_CTX_SIZE";
}

std::unique_ptr<Device> open_device(const ComputeOptions& options) {
  return gannet::open_device(options.gpu_layers == 0 ? "CPU" : options.device_name, options.device);
}

std::unique_ptr<Model> load_weights(const gguf::File& file, Device& device,
                                    const ComputeOptions& options) {
  const std::string task = "Loading " + std::filesystem::path(file.name()).filename().string();
  ProgressBar bar;
  auto model = load_model(file, device, [&](double share) { bar.update(task, share); });
  const int layers = model->info().layers;
  if (device.info().kind != DeviceInfo::Kind::Cpu && options.gpu_layers > 0 &&
      options.gpu_layers < layers) {
    note(fmt::format("All {} layers are on {}: -ngl does not split a model.", layers,
                     device.info().name));
  }
  return model;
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
