#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace gannet::vulkan {

// The SPIR-V of "gemv" or "gemv.integer_dot", say. Empty if the build's glslc could not make it.
std::span<const uint32_t> shader_code(std::string_view name);

}  // namespace gannet::vulkan
