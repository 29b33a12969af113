#include "app/draft_files.h"

#include "app/terminal/output.h"
#include "kernels/base/log.h"
#include "models/head_files.h"
#include "models/registry.h"

namespace gannet::app {

DraftFiles::DraftFiles(const gguf::File& model, const DraftOptions& options,
                       const HubOptions& hub) {
  if (options.most_drafts == 0) return;
  if (options.has_model()) {
    named_ = std::make_unique<gguf::File>(
        model_file(options.model, {.token = hub.token, .offline = hub.offline}));
  }
  if (named_ && is_only_a_draft_head(*named_)) {
    head_ = named_.get();
    read_blueprint(model);  // So that its own faults are not laid to the head.
    naming_errors(named_->name() + " cannot draft", [&] { read_blueprint(model, head_); });
  } else if (options.by_head) {
    find_head(model, options.needs_head);
  }
}

void DraftFiles::find_head(const gguf::File& model, bool is_needed) {
  std::string fault;
  if (has_draft_head(model)) {
    try {
      read_blueprint(model, &model);
      head_ = &model;
      return;
    } catch (const Error& error) {
      if (is_needed) throw;
      read_blueprint(model);
      note(fmt::format("The draft head is not used: {}", error.what()));
    }
  }
  for (const std::filesystem::path& path : head_files_beside(model.name())) {
    try {
      beside_ = std::make_unique<gguf::File>(path);
      read_blueprint(model, beside_.get());
      head_ = beside_.get();
      return;
    } catch (const Error& error) {  // A folder may have the heads of many models.
      log_info("{} cannot draft: {}", path.string(), error.what());
      if (fault.empty()) fault = fmt::format(", and {} is none for it", path.string());
    }
  }
  beside_.reset();
  if (is_needed) {
    fail("{}: it has no draft (MTP) head{}; -md can name one", model.name(), fault);
  }
}

std::unique_ptr<DraftSource> DraftFiles::load_model(const Layout& layout, const Tokenizer& target,
                                                    const SessionOptions& session) const {
  const Tokenizer tokenizer(named_->metadata());
  naming_errors(named_->name(), [&] { check_same_vocabulary(tokenizer, target); });
  return make_model_source(layout.load_beside(*named_, session), session);
}

}  // namespace gannet::app
