#pragma once

#include "app/chat/speaker.h"
#include "engine/protocols/service.h"

namespace gannet::app {

// The flags that `serve` and `batch` share.
struct ServiceOptions {
  ReplyOptions reply;
  int sequences = 0;  // 0 for as many as fit.
  std::string alias;
  std::optional<Pooling> pooling;
  SchedulerOptions scheduler;
};

void declare_service_flags(Flags& flags, ServiceOptions& options);

// A model that is set up to answer many queries at once.
class LoadedService {
 public:
  LoadedService(const ServiceOptions& options, ReplyRules rules, std::optional<std::string> system);

  protocols::Service& service() { return service_; }
  const Speaker& speaker() const { return speaker_; }

 private:
  protocols::Context context(const ServiceOptions& options) const;
  SchedulerOptions scheduling(const ServiceOptions& options) const;

  Speaker speaker_;
  std::unique_ptr<ChatTemplate> tool_template_;
  protocols::Service service_;
};

}  // namespace gannet::app
