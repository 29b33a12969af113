// One GPU's stream of work, and its memory.
#pragma once

#include "kernels/cuda/adapter.h"
#include "kernels/cuda/api.h"

namespace gannet::cuda {

class Context {
 public:
  explicit Context(Adapter adapter);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const Adapter& adapter() const { return adapter_; }
  // The driver's calls go to the calling thread's present GPU. These make it this one.
  void enter() const { cu().CtxSetCurrent(handle_); }
  Stream stream() const;
  Owned<Event> mark() const;  // Which passes when the work so far has ended.
  void finish() const;
  size_t free_bytes() const;
  size_t peak_bytes() const { return peak_bytes_; }

 private:
  friend class Region;

  Adapter adapter_;
  ContextHandle handle_ = nullptr;
  Owned<Stream> stream_;
  size_t held_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

void wait_for(const Owned<Event>& event);  // Returns at once if there is none.

// What the host reads is in its own memory, where the GPU reaches it by the same address.
class Region : public gpu::Region {
 public:
  Region(Context& context, size_t bytes, Device::Reader reader);
  ~Region() override;

  Address address() const override { return address_; }
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }  // Null on the GPU.

 private:
  Context& context_;
  Address address_ = 0;
  void* mapped_ = nullptr;
};

}  // namespace gannet::cuda
