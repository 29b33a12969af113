#pragma once

#include "app/cli/options/compute_options.h"
#include "app/cli/options/model_source.h"
#include "engine/execution/model.h"

namespace gannet::app {

// The opened devices, those of other ranks too, and where a model's parts will go on them. It must
// outlive the model, and `file` must outlive it.
class Layout {
 public:
  // The draft head in `head_file` is loaded too, if there is room for it.
  Layout(const gguf::File& file, const ComputeOptions& options,
         const gguf::File* head_file = nullptr);

  const DeviceInfo& first_device() const { return choice_.devices[0]->info(); }
  const DeviceChoice& choice() const { return choice_; }
  const Fit& fit() const { return fit_; }
  // "CPU: layers 0-13 (1.70 GiB); Vulkan0: layers 14-35, output (3.91 GiB); context 8192".
  std::string text() const;

  // Once. It shows progress, and the text if the model is split or the context is cut.
  std::unique_ptr<Model> load();
  // Another model, as far as there is room on the output's device, and else on the CPU.
  std::unique_ptr<Model> load_beside(const gguf::File& file, const SessionOptions& session) const;

 private:
  Blueprint blueprint_;
  std::vector<std::unique_ptr<Device>> devices_;
  DeviceChoice choice_;
  Fit fit_;
  bool cuts_context_ = false;
};

bool is_lender();  // Under mpirun, every rank but the first is.
// All that a lender does for one model. It throws QuietExit if rank 0 ends instead.
void lend_device(const gguf::File& file, const ComputeOptions& options);
ExitCode lend_device(const ModelSource& model, const HubOptions& hub,
                     const ComputeOptions& options);

}  // namespace gannet::app
