// The report has no name of a user, a host or a file, so that it can be pasted anywhere.
#include <fmt/ranges.h>

#include "app/cli/options/compute_options.h"
#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "app/version.h"
#include "engine/tuning/measures.h"
#include "engine/tuning/proof.h"
#include "engine/tuning/sample.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace {

// A reason may quote the dynamic linker or a driver, which name files.
std::string without_details(const std::string& reason) {
  return reason.substr(0, reason.find(" ("));
}

// Returns whether the device is right with all its features.
bool examine(const DeviceInfo& about, const DeviceRequest& request) try {
  print(fmt::format("\n{}\n  memory: {}\n", describe(about),
                    format_bytes(double(about.memory_bytes))));
  if (!about.driver.empty()) print(fmt::format("  driver: {}\n", about.driver));
  if (about.kind == DeviceInfo::Kind::Software) return true;

  show_status("Checking");
  std::unique_ptr<Device> device = gannet::open_device(about.name);
  Findings found;
  if (about.kind == DeviceInfo::Kind::Cpu) {
    found.wrong_command = find_wrong_command(request.subject, *device).value_or("");
    found.is_right = found.wrong_command.empty();
  } else {
    found = prove(request, device);
  }
  std::string verdict = found.wrong_command.empty() ? "" : "WRONG in " + found.wrong_command + "; ";
  verdict += found.is_right ? "right" : "nothing helps";
  if (!found.features_off.empty())
    verdict += fmt::format(" without {}", fmt::join(found.features_off, " "));
  print(fmt::format("  check:  {}\n", verdict));
  if (!found.is_right) return false;
  show_status("Timing");
  print(fmt::format("  rates:  {}\n", measure_speed(request.subject, *device).text()));
  return found.features_off.empty();
} catch (const Error& error) {
  print(fmt::format("  FAILED: {}\n", without_details(error.what())));
  return false;
}

ExitCode print_report() {
  print(fmt::format("gannet {}\n{}\n", version(), system_name()));
  const DeviceList list = list_devices();
  const Blueprint sample = sample_blueprint();
  bool are_right = true;
  for (const DeviceInfo& device : list.devices) are_right &= examine(device, {{sample.graph}});
  if (!list.missing.empty()) print("\n");
  for (const std::string& reason : list.missing) print(without_details(reason) + "\n");
  return are_right ? ExitCode::Success : ExitCode::Mismatch;
}

}  // namespace

Subcommand doctor_command() {
  return {.name = "doctor",
          .summary = "Check and time every device, for a bug report",
          .examples = {"gannet doctor"},
          .run = print_report};
}

}  // namespace gannet::app
