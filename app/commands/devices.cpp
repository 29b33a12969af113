#include "kernels/devices.h"

#include "app/commands/commands.h"
#include "app/terminal/output.h"
#include "app/terminal/table.h"
#include "kernels/cpu/cpu_device.h"

namespace gannet::app {
namespace {

std::string_view kind_name(DeviceInfo::Kind kind) {
  using enum DeviceInfo::Kind;
  if (kind == Cpu) return "processor";
  if (kind == Software) return "software, only by name";
  return kind == DiscreteGpu ? "GPU" : "integrated GPU";
}

ExitCode print_devices() {
  const DeviceList list = list_devices();
  Table table(
      {{"device"}, {"description"}, {"kind"}, {"memory", Table::Align::Right}, {"kernels"}});
  for (const DeviceInfo& device : list.devices) {
    table.add({device.name, device.description, std::string(kind_name(device.kind)),
               format_bytes(double(device.memory_bytes)), device.features});
  }
  print(table.text());
  std::string usable;
  for (const CpuIsa& isa : cpu_isas()) {
    if (isa.usable) usable += " " + isa.name;
  }
  print(fmt::format("\nThe CPU runs {} threads. --cpu-isa takes:{}\n", list.devices[0].threads,
                    usable));
  for (const std::string& reason : list.missing) print(reason + "\n");
  return ExitCode::Success;
}

}  // namespace

Subcommand devices_command() {
  return {.name = "devices",
          .summary = "List the devices that can run a model",
          .examples = {"gannet devices"},
          .run = print_devices};
}

}  // namespace gannet::app
