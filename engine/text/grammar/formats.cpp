#include "engine/text/grammar/formats.h"

#include <fmt/format.h>

#include <map>
#include <vector>

namespace gannet::grammar {
namespace {

using Formats = std::map<std::string, Format, std::less<>>;
using Text = const std::string;

void add(Formats& formats, std::initializer_list<const char*> names, Text& written,
         Text& valid = "") {
  for (const char* name : names) {
    formats[name] = {"^(" + written + ")$", valid.empty() ? "" : "^(" + valid + ")$"};
  }
}

void add_times(Formats& formats) {
  Text leap_year = R"([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)";
  Text month_day =
      R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
  Text date = R"(([1-9]\d{3}-()" + month_day + ")|(" + leap_year + ")-02-29)";
  Text any_date = R"((\d{4}-()" + month_day + ")|(" + leap_year + ")-02-29)";
  Text clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  Text time = clock + R"(:[0-5]\d(\.\d{1,6})?(Z|[-+])" + clock + ")";
  Text any_time = clock + R"(:([0-5]\d|60)(\.\d+)?([Zz]|[-+])" + clock + ")";
  add(formats, {"date"}, date, any_date);
  add(formats, {"time"}, time, any_time);
  add(formats, {"date-time"}, date + "T" + time, any_date + "[Tt]" + any_time);

  Text n = R"(\d{1,4})";
  Text days = fmt::format("({0}Y({0}M({0}D)?)?|{0}M({0}D)?|{0}D)", n);
  Text hours = fmt::format("T({0}H({0}M({0}S)?)?|{0}M({0}S)?|{0}S)", n);
  add(formats, {"duration", "time-delta"}, fmt::format("P({0}({1})?|{1}|{2}W)", days, hours, n),
      R"(-?P[\d.,YMWDTHS]+)");
}

// Eight groups, or fewer with one "::" for the rest.
std::string ipv6() {
  Text group = "[0-9a-fA-F]{1,4}";
  std::vector<std::string> forms = {fmt::format("{0}(:{0}){{7}}", group)};
  for (int before = 0; before < 8; ++before) {
    Text head = before == 0 ? ":" : fmt::format("({}:){{{}}}", group, before);
    Text tail = before == 7 ? "" : fmt::format("({0}(:{0}){{0,{1}}})?", group, 6 - before);
    forms.push_back(fmt::format("{}:{}", head, tail));
  }
  return fmt::format("({})", fmt::join(forms, "|"));
}

void add_addresses(Formats& formats) {
  Text octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  Text v4 = fmt::format(R"({0}(\.{0}){{3}})", octet);
  Text v6 = ipv6();
  Text v4_interface = v4 + R"((/(3[0-2]|[12]?\d))?)";
  Text v6_interface = v6 + R"((/(12[0-8]|1[01]\d|[1-9]?\d))?)";
  // A network has no bit set after its prefix, so each length here ends at a whole group.
  Text v4_network = fmt::format(
      R"(0\.0\.0\.0/0|{0}\.(0\.0\.0/(8|9|1[0-5])|{0}\.(0\.0/(1[6-9]|2[0-3])|{0}\.(0/(2[4-9]|3[01])|{0}/32))))",
      octet);
  Text v6_network =
      fmt::format("::/0|{0}:(:/16|{0}:(:/32|{0}:(:/48|{0}::/64)))|{1}/128", "[0-9a-fA-F]{1,4}", v6);
  add(formats, {"ipv4"}, v4, v4);
  add(formats, {"ipv6"}, v6, v6 + "|[0-9a-fA-F:]*:" + v4);
  add(formats, {"ipvanyaddress"}, v4 + "|" + v6);
  add(formats, {"ipv4interface"}, v4_interface);
  add(formats, {"ipv6interface"}, v6_interface);
  add(formats, {"ipvanyinterface"}, v4_interface + "|" + v6_interface);
  add(formats, {"ipv4network"}, v4_network);
  add(formats, {"ipv6network"}, v6_network);
  add(formats, {"ipvanynetwork"}, v4_network + "|" + v6_network);
}

void add_names_and_links(Formats& formats) {
  Text label = "[a-zA-Z0-9](-?[a-zA-Z0-9]){0,30}";
  Text last_label = "[a-zA-Z]{2,24}";
  add(formats, {"hostname", "idn-hostname"}, fmt::format(R"({0}(\.{0}){{0,3}})", label),
      R"([^\s/:@]+)");
  Text email = fmt::format(R"(\w([-.+]?\w){{0,30}}@({}\.){{1,2}}{})", label, last_label);
  add(formats, {"email", "idn-email"}, email, ".+@.+");
  add(formats, {"name-email"}, "[a-zA-Z]+( [a-zA-Z]+)* <" + email + ">|" + email);

  // These have no counts, which would multiply with those of a `maxLength`.
  Text host =
      R"((([a-zA-Z0-9]+[-.])*[a-zA-Z][a-zA-Z0-9]*|(1\d?\d?|[2-9]\d?)(\.(1\d?\d?|[2-9]\d?|0)){3}))";
  Text part = R"(([-\w.~!$&'()*+,;=:@/?]|%[0-9a-fA-F]{2})*)";
  Text tail = "([/?]" + part + ")?(#" + part + ")?";
  Text user = R"(([-\w.~]*:[-\w.~]*@|[-\w.~]+@)?)";
  Text port = R"((:([1-9]\d{0,3}|[1-5]\d{4}))?)";
  Text scheme = "[a-z][a-z0-9+]{0,19}://";
  Text uri =
      "(" + scheme + user + host + port + ")" + tail + "|(file:///|urn:|mailto:)[a-zA-Z]" + part;
  Text any_parts = R"([-\w.~!$&'()*+,;=:@/?#%\[\]]*)";
  add(formats, {"uri"}, uri, "[a-zA-Z][-a-zA-Z0-9+.]*:" + any_parts);
  add(formats, {"iri", "url", "multi-host-uri"}, uri);
  Text brief = "^" + scheme + host + port + tail + "$";
  for (const char* name : {"uri", "iri", "url"}) formats[name].brief = brief;
  Text relative = R"(([-\w.~]+|/[-\w.~]+))" + tail + "|/|#" + part;
  add(formats, {"uri-reference"}, uri + "|" + relative, any_parts);
  add(formats, {"iri-reference"}, uri + "|" + relative);
  add(formats, {"uri-template"}, R"(([-\w.~!$&()*+,;=:@/?#]|\{[+#./;?&]?\w+(,\w+)*\})*)");
  Text pointer = "(/([^~/]|~[01])*)*";
  add(formats, {"json-pointer"}, pointer, pointer);
  add(formats, {"relative-json-pointer"}, R"((0|[1-9]\d{0,3})(#|)" + pointer + ")");
}

void add_codes(Formats& formats) {
  const auto uuid = [](Text& version, Text& variant) {
    return fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-{2}{0}{{3}}-{0}{{12}}", "[0-9a-fA-F]",
                       version, variant);
  };
  Text any_uuid = uuid("[0-9a-fA-F]", "[0-9a-fA-F]");
  add(formats, {"uuid"}, any_uuid, any_uuid);
  for (Text version : {"1", "3", "4", "5", "6", "7", "8"}) {
    add(formats, {("uuid" + version).c_str()}, uuid(version, "[89abAB]"));
  }
  const auto base64 = [](Text& digit) {
    return fmt::format("({0}{{4}})*({0}[AQgw]==|{0}{{2}}[AEIMQUYcgkosw048]=)?", digit);
  };
  add(formats, {"base64", "byte"}, base64("[A-Za-z0-9+/]"));
  add(formats, {"base64url"}, base64("[-A-Za-z0-9_]"));
  add(formats, {"fraction"}, R"(-?\d{1,15}(/[1-9]\d{0,14})?)");
  // Single characters, classes and one level of groups: all that is sure to be well-formed.
  Text atom = R"(([-\w ,:;=@/.]|\\[dws.\\]|\[\^?(a-z|A-Z|0-9|[\w .,])+\])[*+?]?)";
  add(formats, {"regex"}, fmt::format(R"(\^?({0}|\||\(({0}|\|)+\)[*+?]?)*\$?)", atom));
}

}  // namespace

const Format* find_format(std::string_view name) {
  static const Formats formats = [] {
    Formats all;
    for (const auto add_some : {add_times, add_addresses, add_names_and_links, add_codes})
      add_some(all);
    return all;
  }();
  const auto found = formats.find(name);
  return found == formats.end() ? nullptr : &found->second;
}

}  // namespace gannet::grammar
