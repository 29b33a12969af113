#include "engine/tuning/findings.h"

#include <nlohmann/json.hpp>

#include "kernels/devices.h"
#include "kernels/gpu/disk_cache.h"

namespace gannet {
namespace {

std::string key_of(const DeviceInfo& gpu, const Subject& subject) {
  return fmt::format("Findings 1\n{}\n{}\n", identity_of(gpu), subject.text());
}

}  // namespace

std::optional<Findings> Findings::recall(const DeviceInfo& gpu, const Subject& subject) {
  const std::string text = gpu::read_cached(key_of(gpu, subject));
  if (text.empty()) return std::nullopt;
  const auto json = nlohmann::json::parse(text);
  Findings found{.is_right = json.at("is_right"),
                 .features_off = json.at("features_off"),
                 .wrong_command = json.at("wrong_command"),
                 .tuning = parse_tuning(json.at("tuning"))};
  if (json.contains("beats_cpu")) found.beats_cpu = json["beats_cpu"].get<bool>();
  return found;
}

void Findings::remember(const DeviceInfo& gpu, const Subject& subject) const {
  nlohmann::json json{{"is_right", is_right},
                      {"features_off", features_off},
                      {"wrong_command", wrong_command},
                      {"tuning", to_text(tuning)}};
  if (beats_cpu) json["beats_cpu"] = *beats_cpu;
  gpu::write_cached(key_of(gpu, subject), json.dump());
}

}  // namespace gannet
