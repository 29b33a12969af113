#include "kernels/cuda/context.h"

#include <algorithm>

#include "kernels/base/arithmetic.h"

namespace gannet::cuda {

Context::Context(Adapter adapter) : adapter_(std::move(adapter)) {
  constexpr unsigned waits_for_no_other = 1;
  check(cu().DevicePrimaryCtxRetain(&handle_, adapter_.ordinal), "open the GPU");
  enter();
  stream_ = make("open the GPU", cu().StreamCreate, waits_for_no_other);
}

Context::~Context() {
  cu().StreamSynchronize(stream());
  stream_.reset();
  cu().DevicePrimaryCtxRelease(adapter_.ordinal);
}

Stream Context::stream() const {
  enter();
  return stream_.get();
}

Owned<Event> Context::mark() const {
  enter();
  Owned<Event> event = make("submit work", cu().EventCreate, 0U);
  check(cu().EventRecord(event.get(), stream_.get()), "submit work");
  return event;
}

void Context::finish() const { check(cu().StreamSynchronize(stream()), "finish its work"); }

size_t Context::free_bytes() const {
  finish();  // Only then does the driver take back what was freed.
  size_t free = 0, total = 0;
  check(cu().MemGetInfo(&free, &total), "measure its memory");
  return free;
}

void wait_for(const Owned<Event>& event) {
  if (event) check(cu().EventSynchronize(event.get()), "finish its work");
}

Region::Region(Context& context, size_t bytes, Device::Reader reader)
    : gpu::Region(bytes), context_(context) {
  constexpr unsigned reached_by_the_gpu = 2;
  const size_t whole = round_up(std::max<size_t>(bytes, 1), 16);
  if (reader == Device::Reader::Host) {
    context.enter();
    check(cu().MemHostAlloc(&mapped_, whole, reached_by_the_gpu), "pin the host's memory");
    address_ = reinterpret_cast<Address>(mapped_);
    return;
  }
  check(cu().MemAllocAsync(&address_, whole, context.stream()), "allocate memory");
  context.held_bytes_ += bytes;
  context.peak_bytes_ = std::max(context.peak_bytes_, context.held_bytes_);
}

Region::~Region() {
  if (mapped_ != nullptr) {
    cu().StreamSynchronize(context_.stream());
    cu().MemFreeHost(mapped_);
  } else {
    cu().MemFreeAsync(address_, context_.stream());
    context_.held_bytes_ -= bytes();
  }
}

}  // namespace gannet::cuda
