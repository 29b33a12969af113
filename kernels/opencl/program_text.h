// The whole OpenCL C source of one kernel, for one set of constants.
#pragma once

#include <map>
#include <string>

#include "kernels/gpu/launch.h"
#include "kernels/opencl/adapter.h"

namespace gannet::opencl {

using SourceFiles = std::map<std::string, std::string>;

// The embedded files, by name. A benchmark or a test may add kernels of its own.
SourceFiles& source_files();

std::string program_text(const gpu::Launch& launch, const Adapter& adapter);

}  // namespace gannet::opencl
