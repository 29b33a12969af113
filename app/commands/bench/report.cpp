#include "app/commands/bench/report.h"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "app/version.h"
#include "kernels/cpu/cpu_device.h"

namespace gannet::app {
namespace {

using Json = nlohmann::ordered_json;
using enum Table::Align;

bool on_cpu(const BenchResult& result) { return result.device.kind == DeviceInfo::Kind::Cpu; }
std::string devices(const BenchResult& result) {
  return fmt::format("{}", fmt::join(result.split.devices, "/"));
}

double total(const std::vector<KernelProfile>& profile, double KernelProfile::*field) {
  double sum = 0;
  for (const KernelProfile& kernel : profile) sum += kernel.*field;
  return sum;
}

double bandwidth_share(const BenchResult& result, const CpuLimits& limits) {
  return result.measurement.bytes_per_second() / limits.bytes_per_second;
}

double multiply_share(const BenchResult& result, const CpuLimits& limits) {
  const Measurement& measured = result.measurement;
  return total(measured.profile, &KernelProfile::flops) / mean(measured.seconds) /
         limits.operations_per_second;
}

// llama-bench's fields in its order, and then ours.
Json scalar_fields(const BenchResult& result) {
  const SessionOptions session = result.compute.session_options();
  const Measurement& measured = result.measurement;
  Json json;
  const auto set = [&](const char* name, Json value) { json[name] = std::move(value); };
  set("build_commit", fmt::format("gannet-{}", version()));
  set("build_number", 0);
  set("cpu_info", describe_cpu({}).description);
  set("gpu_info", on_cpu(result) ? "" : result.device.description);
  set("backends", result.device.backend);
  set("model_filename", result.model.file);
  set("model_type", result.model_type);
  set("model_size", result.model.weight_bytes);
  set("model_n_params", result.model.parameters);
  set("n_batch", result.compute.logical_batch);
  set("n_ubatch", session.batch);
  set("n_threads", result.split.threads);
  json.update(Json::parse(R"({"cpu_mask": "0x0", "cpu_strict": false, "poll": 0})"));
  set("type_k", info(session.key_cache).name);
  set("type_v", info(session.value_cache).name);
  set("n_gpu_layers", result.split.gpu_layers);
  set("n_cpu_moe", result.split.expert_layers);
  const bool is_split = result.split.devices.size() > 1;
  set("split_mode", is_split ? "layer" : "none");
  json.update(Json::parse(R"({"main_gpu": 0, "no_kv_offload": false, "flash_attn": 1})"));
  set("devices", devices(result));
  set("tensor_split",
      is_split ? fmt::format("{:.2f}", fmt::join(result.split.layers, "/")) : "0.00");
  json.update(Json::parse(R"({"tensor_buft_overrides": "none",
                              "load_mode": "mmap", "lazy_mode": "off", "embeddings": false,
                              "no_op_offload": 0, "no_host": false})"));
  set("repack", result.compute.device.repack || !on_cpu(result));
  set("fit_target", 0);
  set("fit_min_ctx", 0);
  set("n_prompt", result.test.prompt);
  set("n_gen", result.test.generated);
  set("n_depth", result.test.depth);
  set("test_time", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(result.started)));
  set("avg_ns", int64_t(mean(measured.seconds) * 1e9));
  set("stddev_ns", int64_t(standard_deviation(measured.seconds) * 1e9));
  set("avg_ts", mean(measured.rates));
  set("stddev_ts", standard_deviation(measured.rates));

  set("kernels", result.device.features);
  set("fuse", session.fuse);
  set("n_rows", result.test.rows);
  set("n_parallel", std::max(result.test.streams, 1));
  set("drafter", result.test.drafter);
  set("simulated_acceptance", result.test.acceptance ? Json(*result.test.acceptance) : Json());
  set("drafted_tokens", measured.drafted_tokens);
  set("accepted_tokens", measured.accepted_tokens);
  set("avg_gbs", measured.bytes_per_second() / 1e9);
  set("peak_host_bytes", measured.peak_host_bytes);
  set("peak_device_bytes", measured.peak_device_bytes);
  if (const auto& limits = result.limits) {
    set("limit_gbs", limits->bytes_per_second / 1e9);
    set("limit_gops", limits->operations_per_second / 1e9);
    set("bandwidth_share", bandwidth_share(result, *limits));
    set("multiply_share", multiply_share(result, *limits));
  }
  return json;
}

Json all_fields(const BenchResult& result, bool with_profile) {
  Json json = scalar_fields(result);
  for (const double seconds : result.measurement.seconds) {
    json["samples_ns"].push_back(int64_t(seconds * 1e9));
  }
  json["samples_ts"] = result.measurement.rates;
  if (!with_profile) return json;
  for (const KernelProfile& kernel : result.measurement.profile) {
    json["profile"].push_back({{"kernel", kernel.kernel},
                               {"count", kernel.count},
                               {"seconds", kernel.seconds},
                               {"bytes", kernel.bytes},
                               {"flops", kernel.flops}});
  }
  return json;
}

std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// A spreadsheet would run text that starts as a formula does, and a file's name can.
std::string csv_cell(const Json& value) {
  const std::string text = value.is_string()    ? value.get<std::string>()
                           : value.is_boolean() ? std::to_string(value.get<int>())
                                                : dump(value);
  std::string cell = value.is_string() && text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string csv_lines(const Json& fields, bool with_header) {
  std::vector<std::string> names, cells;
  for (const auto& field : fields.items()) {
    names.push_back(field.key());
    cells.push_back(csv_cell(field.value()));
  }
  return (with_header ? fmt::format("{}\n", fmt::join(names, ",")) : "") +
         fmt::format("{}\n", fmt::join(cells, ","));
}

std::string profile_table(const BenchResult& result) {
  const std::vector<KernelProfile>& profile = result.measurement.profile;
  const double seconds = total(profile, &KernelProfile::seconds);
  Table table({{"kernel"},
               {"count", Right},
               {"ms", Right},
               {"share", Right},
               {"us each", Right},
               {"GB/s", Right},
               {"TFLOP/s", Right}});
  for (const KernelProfile& kernel : profile) {
    table.add({kernel.kernel, std::to_string(kernel.count),
               fmt::format("{:.3f}", kernel.seconds * 1e3),
               fmt::format("{:.1f}%", kernel.seconds / seconds * 100),
               fmt::format("{:.1f}", kernel.seconds / kernel.count * 1e6),
               fmt::format("{:.1f}", kernel.bytes / kernel.seconds / 1e9),
               fmt::format("{:.3f}", kernel.flops / kernel.seconds / 1e12)});
  }
  return fmt::format("\n{}, {} on {}: {:.3f} ms in kernels; {:.3f} ms when not profiled\n\n{}",
                     result.model_type, result.test.name(), result.device.name, seconds * 1e3,
                     mean(result.measurement.seconds) * 1e3, table.text());
}

}  // namespace

void BenchReport::add(const BenchResult& result) {
  if (format_ == "md") {
    add_to_table(result);
  } else if (format_ == "csv") {
    put(csv_lines(scalar_fields(result), count_ == 0));
  } else if (format_ == "jsonl") {
    put(dump(all_fields(result, with_profile_)) + "\n");
  } else {  // Each piece ends a line, so that the status line cannot erase it.
    put((count_ == 0 ? "[\n" : ",\n") + dump(all_fields(result, with_profile_), 2) + "\n");
  }
  ++count_;
}

void BenchReport::add_to_table(const BenchResult& result) {
  const SessionOptions session = result.compute.session_options();
  const Measurement& measured = result.measurement;
  std::vector<Table::Column> columns;
  Table::Row row;
  const auto cell = [&](Table::Column column, const auto& value, bool shown = true) {
    if (!shown) return;
    row.push_back(fmt::to_string(value));
    column.width = std::max(column.width, display_width(row.back()));
    columns.push_back(std::move(column));
  };
  const auto given = [&](const char* flag) { return given_.contains(flag); };
  if (count_ == 0) given_.insert(on_cpu(result) ? "--threads" : "--n-gpu-layers");

  cell({"model", Left, 26}, result.model_type);
  cell({"size", Right, 10}, format_bytes(double(result.model.weight_bytes)));
  cell({"params", Right, 8}, format_count(double(result.model.parameters)));
  cell({"backend"}, result.device.backend);
  cell({"ngl", Right}, result.split.gpu_layers, given("--n-gpu-layers"));
  cell({"n_cpu_moe", Right}, result.split.expert_layers, given("--n-cpu-moe"));
  cell({"threads", Right}, result.split.threads, given("--threads"));
  cell({"n_batch", Right}, result.compute.logical_batch, given("--batch-size"));
  cell({"n_ubatch", Right}, session.batch, given("--ubatch-size") || given("--batch-size"));
  cell({"type_k", Right}, info(session.key_cache).name, given("--cache-type-k"));
  cell({"type_v", Right}, info(session.value_cache).name, given("--cache-type-v"));
  cell({"fa", Right}, 1, given("--flash-attn"));
  cell({"mmap", Right}, 1, given("--mmap"));
  cell({"dev", Left, 7}, devices(result));
  cell({"ts"}, fmt::format("{}", fmt::join(result.split.layers, "/")), given("--tensor-split"));
  cell({"kernels"}, result.device.features, given("--cpu-isa") || given("--gpu-off"));
  cell({"repack", Right}, int(!on_cpu(result)), !result.compute.device.repack);
  cell({"fuse", Right}, 0, !session.fuse);
  cell({"test", Right, given("--acceptance") ? 38 : 14}, result.test.name());
  cell({"accepted", Right, 11},
       fmt::format("{}/{}", measured.accepted_tokens, measured.drafted_tokens),
       given("--acceptance"));
  cell({"t/s", Right, 18},
       fmt::format("{:.2f} ± {:.2f}", mean(measured.rates), standard_deviation(measured.rates)));
  cell({"GB/s", Right, 6}, fmt::format("{:.1f}", measured.bytes_per_second() / 1e9));
  cell({"peak memory", Right},
       format_bytes(double(measured.peak_host_bytes + measured.peak_device_bytes)));
  if (const auto& limits = result.limits) {
    cell({"of bandwidth", Right},
         fmt::format("{:.0f}% of {:.1f} GB/s", bandwidth_share(result, *limits) * 100,
                     limits->bytes_per_second / 1e9));
    cell({"of multiply rate", Right},
         fmt::format("{:.0f}% of {:.0f} GOP/s", multiply_share(result, *limits) * 100,
                     limits->operations_per_second / 1e9));
  }

  if (!table_) put(table_.emplace(std::move(columns)).header());
  put(table_->line(row));
  if (with_profile_) after_table_ += profile_table(result);
  const std::string device = fmt::format("\ndevice: {}\n", describe(result.device));
  if (after_table_.find(device) == std::string::npos) after_table_.insert(0, device);
}

void BenchReport::finish() {
  if (format_ == "json") put("]\n");
  if (format_ == "md") put(fmt::format("{}\nbuild: gannet-{} (0)\n", after_table_, version()));
}

}  // namespace gannet::app
