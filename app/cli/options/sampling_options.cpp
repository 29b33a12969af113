#include "app/cli/options/sampling_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "app/cli/values.h"
#include "app/input.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

struct Setting {
  std::string_view spelling;  // The first long name is the setting's.
  std::string_view key;       // Under `general.sampling.`, if GGUF has one.
  std::string_view help;
  std::function<void(SamplerSettings&, const std::string&)> set;
  std::function<std::string(const SamplerSettings&)> get;

  std::string name() const { return split(spelling.substr(spelling.find("--") + 2), ' ')[0]; }
};

template <typename T>
Setting number(std::string_view spelling, std::string_view key, T SamplerSettings::*member,
               double least, double most, std::string_view help) {
  return {spelling, key, help,
          [=](SamplerSettings& settings, const std::string& text) {
            settings.*member = std::is_integral_v<T>
                                   ? T(parse_integer(text, int64_t(least), int64_t(most)))
                                   : T(parse_real(text, least, most));
          },
          [=](const SamplerSettings& settings) { return fmt::to_string(settings.*member); }};
}

// In the order of `SamplerFilter`.
constexpr std::string_view filter_names =
    "penalties|dry|top_n_sigma|top_k|typ_p|top_p|min_p|xtc|temperature";

void set_filters(SamplerSettings& settings, std::string list) {
  const std::vector<std::string> names = split(filter_names, '|');
  std::ranges::replace(list, '-', '_');
  std::ranges::replace(list, ',', ';');
  settings.filters.clear();
  for (std::string name : split(list, ';')) {
    if (name == "temp") name = "temperature";
    if (name == "typical" || name == "typical_p") name = "typ_p";
    const auto found = std::ranges::find(names, parse_choice(name, filter_names));
    settings.filters.push_back(SamplerFilter(found - names.begin()));
  }
}

std::string get_filters(const SamplerSettings& settings) {
  std::string list;
  for (const SamplerFilter filter : settings.filters) {
    list += (list.empty() ? "" : ";") + split(filter_names, '|')[size_t(filter)];
  }
  return list;
}

void set_seed(SamplerSettings& settings, const std::string& text) {
  const int64_t seed = parse_integer(text, -1, INT64_MAX);
  settings.seed = seed < 0 ? std::nullopt : std::optional<uint64_t>(seed);
}

const std::vector<Setting>& all_settings() {
  using S = SamplerSettings;
  static const std::vector<Setting> settings = {
      {"-s --seed N", "", "-1 for a random one", set_seed,
       [](const S& s) { return s.seed ? std::to_string(*s.seed) : "-1"; }},
      number("--temp --temperature X", "temp", &S::temperature, 0, 100, "0 takes the likeliest"),
      number("--top-k N", "top_k", &S::top_k, -1, INT_MAX, "Keep the N likeliest; 0 for all"),
      number("--top-p X", "top_p", &S::top_p, 0, 1, "Keep the likeliest that sum to X"),
      number("--min-p X", "min_p", &S::min_p, 0, 1, "Keep those X times as likely as the best"),
      number("--typical --typical-p X", "", &S::typical_p, 0, 1, "Locally typical mass"),
      number("--top-nsigma --top-n-sigma X", "", &S::top_n_sigma, -1, 100,
             "Keep logits within X deviations of the best"),
      number("--repeat-penalty X", "penalty_repeat", &S::repeat_penalty, 0.01, 100,
             "Divides a repeated token's logit"),
      number("--repeat-last-n N", "penalty_last_n", &S::penalty_window, -1, INT_MAX,
             "Tokens that the penalties see; -1 for all"),
      number("--presence-penalty X", "", &S::presence_penalty, -100, 100, "Taken off once"),
      number("--frequency-penalty X", "", &S::frequency_penalty, -100, 100,
             "Taken off for each repeat"),
      number("--dry-multiplier X", "", &S::dry_multiplier, 0, 100, "Penalizes repeated sequences"),
      number("--dry-base X", "", &S::dry_base, 1, 100, "Its growth with their length"),
      number("--dry-allowed-length N", "", &S::dry_allowed_length, 0, 1000,
             "The length at which it starts"),
      number("--dry-penalty-last-n N", "", &S::dry_window, -1, INT_MAX,
             "Tokens that it sees; -1 for all"),
      number("--xtc-probability X", "xtc_probability", &S::xtc_probability, 0, 1,
             "The chance of excluding the top choices"),
      number("--xtc-threshold X", "xtc_threshold", &S::xtc_threshold, 0, 1,
             "The probability that makes a top choice"),
      number("--dynatemp-range X", "", &S::dynamic_range, 0, 100,
             "How far entropy moves the temperature"),
      number("--dynatemp-exp X", "", &S::dynamic_exponent, 0, 100, "The exponent of that entropy"),
      {"--samplers NAME;...", "sequence", "The filters, in order", set_filters, get_filters},
  };
  return settings;
}

const Setting& find_setting(std::string name) {
  std::ranges::replace(name, '_', '-');
  for (const Setting& setting : all_settings()) {
    if (std::ranges::count(split(setting.spelling, ' '), "--" + name) > 0) return setting;
  }
  fail("there is no setting named '{}'", name);
}

void take_from_file(const Setting& setting, const gguf::Metadata& metadata, SamplerSettings& to) {
  const std::string key = fmt::format("general.sampling.{}", setting.key);
  const gguf::Value* value = metadata.find(key);
  if (value == nullptr) return;
  try {
    SamplerSettings changed = to;
    setting.set(changed, value->type == gguf::ValueType::String
                             ? std::string(metadata.string(key).value_or(""))
                             : fmt::to_string(metadata.real(key).value_or(0)));
    to = std::move(changed);
  } catch (const Error& error) {
    note(fmt::format("{}: {} is ignored: {}", metadata.file_name(), key, error.what()));
  }
}

LogitBias parse_bias(const std::string& text) {
  const size_t sign = text.find_first_of("+-");
  if (sign == std::string::npos) fail("expected ID+BIAS or ID-BIAS, not '{}'", text);
  const std::string amount = text.substr(sign);
  return {Token(parse_integer(text.substr(0, sign), 0)),
          amount == "-inf" ? -INFINITY : float(parse_real(amount, -1e9, 1e9))};
}

}  // namespace

void SamplingOptions::set(std::string name, const std::string& value) {
  const Setting& setting = find_setting(std::move(name));
  SamplerSettings trial;
  setting.set(trial, value);
  values[setting.name()] = value;
}

void SamplingOptions::unset(std::string name) {
  values.erase(find_setting(std::move(name)).name());
}

SamplerSettings SamplingOptions::resolve(const gguf::Metadata& metadata,
                                         const ReplyRules& rules) const {
  SamplerSettings settings;
  for (const Setting& setting : all_settings()) {
    if (const auto given = values.find(setting.name()); given != values.end()) {
      setting.set(settings, given->second);
    } else if (!setting.key.empty()) {
      take_from_file(setting, metadata, settings);
    }
  }
  settings.biases = rules.biases;
  if (!rules.dry_breakers.empty()) settings.dry_breakers = rules.dry_breakers;
  std::erase(settings.dry_breakers, "none");
  return settings;
}

void declare_sampling_flags(Flags& flags, SamplingOptions& options, ReplyRules& rules) {
  flags.group("Sampling (a model's file may have other defaults)");
  for (const Setting& setting : all_settings()) {
    flags.add(setting.spelling, fmt::format("{} (default: {})", setting.help, setting.get({})),
              [&](const std::string& value) { options.set(setting.name(), value); });
  }
  flags.add("--sampler-seq --sampling-seq LETTERS", "The filters as letters of edskypmxt",
            [&](const std::string& letters) {
              SamplerSettings chosen{.filters = {}};
              for (const char letter : letters) {
                const size_t filter = std::string_view("edskypmxt").find(letter);
                if (filter == std::string::npos) fail("no filter has the letter '{}'", letter);
                chosen.filters.push_back(SamplerFilter(filter));
              }
              options.set("samplers", get_filters(chosen));
            });
  flags.add("--dry-sequence-breaker TEXT", "Ends a repeated sequence; repeatable, or none",
            [&](const std::string& text) { rules.dry_breakers.push_back(expand_escapes(text)); });
  flags.add("-l --logit-bias ID+BIAS", "Or ID-BIAS, or ID-inf to ban a token; repeatable",
            [&](const std::string& text) { rules.biases.push_back(parse_bias(text)); });
}

SamplingValues describe(const SamplerSettings& settings) {
  SamplingValues values;
  for (const Setting& setting : all_settings()) values[setting.name()] = setting.get(settings);
  return values;
}

}  // namespace gannet::app
