// What the kernels' geometry needs to know of a GPU, whatever its back end.
#pragma once

#include <cstddef>

#include "kernels/tuning.h"

namespace gannet::gpu {

// The kernels run on any GPU that has this much.
constexpr int least_threads = 128;
constexpr int least_shared_bytes = 16 << 10;
constexpr int most_groups_an_axis = 65535;

// A streaming kernel leaves so much of its half of a core's shared memory unused, twice over: see
// kernels/cuda/modules.cpp.
constexpr int streaming_margin_bytes = 1 << 10;

struct MatrixShape {
  int m = 0;
  int n = 0;
  int k = 0;
};

struct Hardware {
  int cores = 0;        // Multiprocessors or compute units; a guess if the driver does not say.
  int subgroup = 0;     // Threads that can swap values; 1 if none can.
  int width = 0;        // Threads that run in step: the subgroup, if there is one.
  int max_threads = 0;  // In a workgroup.
  int shared_bytes = 0;
  size_t largest_buffer = 0;
  int subgroup_rows = 0;  // gemv's rows for each subgroup; 0 to share the rows evenly among cores.
  int row_lanes = 1;      // The fewest threads among which gemv shares a row, if it is long enough.
  MatrixShape matrix;     // Zeros without matrix units.
  bool integer_dot = false;
  bool picks_bytes = false;  // One instruction looks up nibbles in registers: see ptx.inc.
  bool mixed_dot = false;    // Of f16 pairs, into f32.
  bool workgroups_share_writes =
      false;  // A workgroup can see what another wrote in the same launch.
  bool has_clusters =
      false;  // A few workgroups can run together, and write each other's shared memory.
  bool has_bulk_copies = false;  // An engine fills shared memory while the threads work.
  bool has_warpgroups = false;   // Four subgroups can multiply matrices together, as on Hopper.
  int ring_bytes =
      0;  // The shared memory of a workgroup that uses either: more than `shared_bytes`.
  bool is_software = false;
  Tuning tuning;

  bool has_matrices() const { return matrix.m != 0; }
};

}  // namespace gannet::gpu
