// What the engine asks of a back end. One thread uses a device at a time, each call sees the
// work of those before it, and a device outlives what it made. Faults are thrown as `Error`.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/command.h"

namespace gannet {

struct Tuning;
using Token = int32_t;

// One sequence's rows of a step. No two segments of a step have one state, or write one page.
struct Segment {
  int position = 0;  // Of the first row.
  int rows = 0;
  int drafts = 0;  // The last rows, which may be taken back. The first row is never one.
  int replay = 0;  // How many drafts of the sequence's previous step were kept.
  int state = 0;   // Which of the states in each recurrent command's buffers is the sequence's.
  // Position p is in page pages[p / KvCache::page_positions] of a cache, or if the cache slides, in
  // that of `window_pages`. Each is as long as the rows need, or empty if no cache uses it. An
  // entry that no row sees may be any page.
  std::span<const int32_t> pages;
  std::span<const int32_t> window_pages;
};

// All that changes between runs of a plan.
struct Step {
  std::span<const Token> tokens;      // As many as the plan was made for.
  std::span<const Segment> segments;  // They share out all the rows, in order.
  const std::atomic<bool>* cancel = nullptr;
};

// The most that a plan's steps will have. A segment may have drafts only if `segment_rows` is at
// most small_step_rows.
struct StepLimits {
  int segments = 1;
  int segment_rows = 1;
  int pages = 1;  // In one table of a segment.
  bool is_exact =
      true;  // If not, a small step may round as a large one does, where that is faster.

  bool operator==(const StepLimits&) const = default;
};

struct KernelTime {
  size_t command = 0;  // An index into the plan's commands. One may take several kernels.
  std::string kernel;
  double seconds = 0;
};

// In an exact step of up to small_step_rows, each row gets the very bits that it would get alone,
// from a plan with the same StepLimits::pages, or on the CPU with any. Speculation and seeds count
// on that.
class Plan {
 public:
  virtual ~Plan() = default;
  // Allocates nothing and selects no kernel. Returns false if it stopped early for `Step::cancel`,
  // which leaves recurrent state undefined.
  virtual bool run(const Step& step) = 0;
  // Runs the step, and times each kernel on the device's clock.
  virtual std::vector<KernelTime> profile(const Step& step) = 0;
};

struct DeviceInfo {
  enum class Kind { Cpu, DiscreteGpu, IntegratedGpu, Software };
  std::string name;         // As `-dev` takes it: "CPU", "Vulkan0".
  std::string backend;      // "CPU", "Vulkan".
  std::string description;  // The processor or the card.
  std::string features;     // The kernels in use: "avx512-vnni", "integer-dot coopmat".
  Kind kind = Kind::Cpu;
  size_t memory_bytes = 0;
  int threads = 0;  // On the CPU alone.
  int rank = 0;     // Of the MPI process that has it. Any but 0 reads matrices from its own file.
  std::string driver;  // With its version. Only a GPU has one.
};

class Device {
 public:
  enum class Reader { Device, Host };  // Host: read back after every step, as logits are.
  enum class Use { Product, Lookup, Both };

  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;

  virtual std::unique_ptr<Buffer> allocate(size_t bytes, Reader reader) = 0;  // Zeroed.
  virtual std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) = 0;
  virtual void write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) = 0;
  virtual void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) = 0;
  // These two take bytes, in multiples of four. The ranges of a copy do not overlap.
  virtual void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
                    size_t bytes) = 0;
  virtual void clear(Buffer& buffer, size_t byte_offset, size_t bytes) = 0;
  // The start of `from` to the start of `to`, which is on `other`, as many bytes as `through` has.
  virtual void pass(const Buffer& from, Device& other, Buffer& to, std::span<std::byte> through) {
    read(from, 0, through);
    other.write(to, 0, through);
  }

  // What upload() would take, judging by the matrix's format and shape.
  virtual size_t upload_bytes(const HostMatrix& /*matrix*/, Use /*use*/) const { return 0; }
  virtual size_t usable_bytes() const { return info().memory_bytes; }  // For a model, at present.
  // The most that this device has held outside the process's own memory: 0 for the CPU.
  virtual size_t peak_device_bytes() const { return 0; }

  virtual void tune(const Tuning& /*tuning*/) {}  // For the plans that are compiled next.

  // Judges by shapes, formats and which operands are present: it never looks inside a view's
  // buffer.
  virtual bool supports(const Command& command) const = 0;
  // Says that these will be compiled soon, so that their kernels can be built along with the next.
  virtual void foresee(std::span<const Command> /*commands*/, const StepLimits& /*limits*/) {}
  // The plan points into the commands' buffers and weights, and must not run once one is gone.
  virtual std::unique_ptr<Plan> compile(std::span<const Command> commands,
                                        const StepLimits& limits) = 0;
};

}  // namespace gannet
