#include "kernels/cuda/modules.h"

#include <thread>

#include "kernels/base/parallel.h"

namespace gannet::cuda {
namespace {

constexpr size_t most_joined = 4;

bool can_join(const gpu::Launch& first, const gpu::Launch& next) {
  return next.may_join && !next.waits && next.kernel.name == first.kernel.name &&
         next.kernel.constants.at(gpu::THREADS) == first.kernel.constants.at(gpu::THREADS) &&
         next.grid[0] == first.grid[0] && next.grid[2] == first.grid[2];
}

int height_of(const Dispatch& dispatch) {
  int height = 0;
  for (const gpu::Launch& launch : dispatch) height += launch.grid[1];
  return height;
}

std::vector<gpu::Kernel> kernels_of(const Dispatch& dispatch) {
  std::vector<gpu::Kernel> kernels;
  for (const gpu::Launch& launch : dispatch) kernels.push_back(launch.kernel);
  return kernels;
}

}  // namespace

std::vector<Dispatch> dispatches_of(std::span<const gpu::Launch> launches) {
  std::vector<Dispatch> dispatches;
  for (gpu::Launch launch : launches) {
    const bool joins = !dispatches.empty() && dispatches.back().size() < most_joined &&
                       can_join(dispatches.back().front(), launch) &&
                       height_of(dispatches.back()) + launch.grid[1] <= gpu::most_groups_an_axis;
    if (!joins) dispatches.emplace_back();
    launch.kernel.constants[gpu::FIRST_GROUP] = height_of(dispatches.back());
    dispatches.back().push_back(std::move(launch));
  }
  return dispatches;
}

void Modules::prepare(std::span<const Dispatch> dispatches) {
  std::map<std::vector<gpu::Kernel>, const Dispatch*> missing;
  for (const Dispatch& dispatch : dispatches) {
    if (auto kernels = kernels_of(dispatch); !built_.contains(kernels)) {
      missing.emplace(std::move(kernels), &dispatch);
    }
  }
  const std::vector<std::pair<std::vector<gpu::Kernel>, const Dispatch*>> list(missing.begin(),
                                                                               missing.end());
  std::vector<std::string> images(list.size());
  run_in_parallel(int(list.size()), int(std::thread::hardware_concurrency()),
                  [&](int i) { images[i] = compile(*list[i].second, context_.adapter().target); });
  for (size_t i = 0; i < list.size(); ++i) {
    built_.emplace(list[i].first, load(images[i], list[i].first[0].name));
  }
}

Modules::Built Modules::load(const std::string& image, const std::string& name) const {
  const std::string action = "load the kernel " + name;
  context_.enter();
  Built built{make(action, cu().ModuleLoadData, image.c_str())};
  size_t length = 0;
  check(cu().ModuleGetFunction(&built.entry, built.module.get(), "entry"), action);
  check(cu().ModuleGetGlobal(nullptr, &length, built.module.get(), "shared_bytes"), action);
  built.shared_bytes = length - 1;
  check(cu().FuncSetAttribute(built.entry, FunctionAttribute::SharedBytes,
                              context_.adapter().hardware.ring_bytes),
        action);
  // Two kernels can share a core only if they divide its memory alike.
  if (context_.adapter().hardware.has_bulk_copies) {
    check(cu().FuncSetAttribute(built.entry, FunctionAttribute::SharedPercent, 100), action);
  }
  return built;
}

// A streaming product has a workgroup for each core, and starts beside the one before it. The GPU
// would as soon give a core two workgroups of one launch, which then takes twice as long. So each
// grid fills every core, and every second one asks for over half of a core's shared memory.
void Modules::launch(std::span<const Dispatch> dispatches) const {
  const Adapter& adapter = context_.adapter();
  const LaunchAttribute early{LaunchAttribute::may_start_early, {1}};
  bool takes_most = false;
  for (const Dispatch& dispatch : dispatches) {
    const Built& built = built_.at(kernels_of(dispatch));
    const gpu::Launch& first = dispatch.front();
    LaunchConfig config{
        {unsigned(first.grid[0]), unsigned(height_of(dispatch)), unsigned(first.grid[2])},
        {unsigned(first.kernel.constants.at(gpu::THREADS)), 1, 1},
        built.shared_bytes,
        context_.stream(),
        &early,
        unsigned(&dispatch != dispatches.data() && adapter.target.has_dependent_launch)};
    takes_most = first.streams && !takes_most;
    if (first.streams) config.grid[1] = std::max<unsigned>(config.grid[1], adapter.hardware.cores);
    if (takes_most) {
      config.shared_bytes = std::max<unsigned>(
          config.shared_bytes, (adapter.hardware.ring_bytes + gpu::streaming_margin_bytes) / 2);
    }
    std::vector<const void*> arguments;
    for (const gpu::Launch& launch : dispatch) arguments.push_back(launch.arguments.words.data());
    check(cu().LaunchKernelEx(&config, built.entry, arguments.data(), nullptr), "run a kernel");
  }
}

}  // namespace gannet::cuda
