#include "engine/text/utf8.h"

#include <utf8proc.h>

#include <array>

namespace gannet::utf8 {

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

}  // namespace gannet::utf8
