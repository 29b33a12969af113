// Which drafters speculation uses.
#pragma once

#include "app/cli/options/model_source.h"
#include "kernels/device.h"

namespace gannet::app {

struct DraftOptions {
  bool lookup = true;
  bool by_model = true;  // If `model` names one.
  bool by_head = true;   // If the model has one.
  bool needs_model = false;
  bool needs_head = false;
  ModelSource model;
  int most_drafts = small_step_rows - 1;

  bool has_model() const { return by_model && !(model.path.empty() && model.repository.empty()); }
};

void declare_draft_flags(Flags& flags, DraftOptions& options);
void declare_drafter_flags(Flags& flags, DraftOptions& options);  // Those but --spec-type.

}  // namespace gannet::app
