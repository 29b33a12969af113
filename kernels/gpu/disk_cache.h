// Compiled kernels and what is known of GPUs, kept between runs in the user's cache folder. It only
// saves time: a file that is absent, damaged or cannot be written is no error.
#pragma once

#include <string>
#include <string_view>

namespace gannet::gpu {

// `key` is all that the contents depend on. Empty unless just what was written can be had.
std::string read_cached(std::string_view key);
void write_cached(std::string_view key, std::string_view contents);

}  // namespace gannet::gpu
