#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gannet::utf8 {

constexpr int32_t kInvalid = -1;
constexpr int32_t kLastCode = 0x10FFFF;

// A byte that starts no valid sequence is a character of its own, with the code kInvalid.
struct Character {
  int32_t code;
  size_t size;  // In bytes.
};

Character decode(std::string_view text, size_t at);
std::string encode(int32_t code);

bool is_space(int32_t code);  // Unicode's White_Space.
// Composes letters and accents as Unicode's NFC does. Bytes that are not UTF-8 stay as they are.
std::string to_nfc(std::string_view text);
std::string without_case(std::string_view text);  // For comparing: each letter in lower case.

std::string_view without_byte_order_mark(std::string_view text);
std::string with_newlines(std::string_view text);  // Makes each CRLF or CR an LF.
// Throws, naming `source` and the line, unless `bytes` are UTF-8 with no zero byte.
void check(std::string_view bytes, std::string_view source);
// All three of those: for a text file, whichever system saved it.
std::string clean_text(std::string_view bytes, std::string_view source);

}  // namespace gannet::utf8
