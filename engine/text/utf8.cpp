#include "engine/text/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "kernels/base/error.h"

namespace gannet::utf8 {
namespace {

// Whether NFC may join this character to the one before, or move it: a mark, or the vowel or last
// consonant of a Korean syllable.
bool may_attach(int32_t code) {
  if (code < 0x300) return false;
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
         (code >= 0x1160 && code <= 0x11FF);
}

void append_nfc(std::string_view valid_text, std::string& result) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(valid_text.data()),
                                 utf8proc_ssize_t(valid_text.size()), &bytes,
                                 utf8proc_option_t(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size < 0) fail("cannot normalize the text: {}", utf8proc_errmsg(size));
  result.append(reinterpret_cast<const char*>(bytes), size_t(size));
}

}  // namespace

Character decode(std::string_view text, size_t at) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at);
  if (*bytes < 0x80) return {*bytes, 1};
  int32_t code = 0;
  const auto size = utf8proc_iterate(bytes, utf8proc_ssize_t(text.size() - at), &code);
  return size > 0 ? Character{code, size_t(size)} : Character{kInvalid, 1};
}

std::string encode(int32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(code, bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_space(int32_t code) {
  if (code <= 0x85) return (code >= '\t' && code <= '\r') || code == ' ' || code == 0x85;
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

// It goes by clusters: a character and those that attach to it.
std::string to_nfc(std::string_view text) {
  constexpr size_t kLongestCluster = 256;  // utf8proc sorts a cluster's marks in quadratic time.
  std::string result;
  result.reserve(text.size());
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    const Character first = decode(text, start);
    end = start + first.size;
    while (first.code != kInvalid && end < text.size() && end - start < kLongestCluster) {
      const Character next = decode(text, end);
      if (!may_attach(next.code)) break;
      end += next.size;
    }
    const std::string_view cluster = text.substr(start, end - start);
    if (cluster.size() == first.size &&
        (first.code < 0x300 || utf8proc_get_property(first.code)->decomp_seqindex == UINT16_MAX)) {
      result += cluster;
    } else {
      append_nfc(cluster, result);
    }
  }
  return result;
}

std::string without_case(std::string_view text) {
  std::string lower;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = decode(text, at);
    lower += code == kInvalid ? std::string(1, text[at]) : encode(utf8proc_tolower(code));
    at += size;
  }
  return lower;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\uFEFF";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string with_newlines(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (size_t end = 0; (end = text.find('\r')) != text.npos;) {
    result.append(text, 0, end).push_back('\n');
    text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  result += text;
  return result;
}

void check(std::string_view bytes, std::string_view source) {
  for (size_t at = 0; at < bytes.size();) {
    const auto [code, size] = decode(bytes, at);
    if (code == kInvalid || code == 0) {
      const bool is_wide =
          bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") || (code == 0 && at < 2);
      fail("{}: line {} is not UTF-8 text ({}); save or convert it as UTF-8", source,
           1 + std::ranges::count(with_newlines(bytes.substr(0, at)), '\n'),
           is_wide ? "it may be UTF-16" : fmt::format("byte 0x{:02X}", uint8_t(bytes[at])));
    }
    at += size;
  }
}

std::string clean_text(std::string_view bytes, std::string_view source) {
  check(bytes, source);
  return with_newlines(without_byte_order_mark(bytes));
}

}  // namespace gannet::utf8
