#pragma once

#include "models/loader.h"

namespace gannet {

// The rotation that a file's keys describe, with linear or YaRN scaling and Llama 3's divisors.
Rotation load_rotation(Loader& file, Rotation::Pairs pairs, int head_size);

}  // namespace gannet
