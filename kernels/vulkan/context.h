// An opened GPU with its one queue.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>

#include "kernels/vulkan/adapter.h"

namespace gannet::vulkan {

// A Vulkan object that is destroyed with its owner.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

class Context {
 public:
  explicit Context(Adapter adapter);

  const Adapter& adapter() const { return adapter_; }
  VkDevice device() const { return device_.get(); }
  VkQueue queue() const { return queue_; }
  VkCommandPool pool() const { return pool_.get(); }
  uint64_t timestamp_mask() const { return timestamp_mask_; }  // 0 if the queue has no clock.

  // Calls a vkCreate function, and pairs the result with its vkDestroy function.
  template <typename Info, typename Handle>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                        Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const Info& info, std::string_view action) const {
    Handle handle = VK_NULL_HANDLE;
    check(create(device(), &info, nullptr, &handle), action);
    return own(handle, destroy);
  }

  template <typename Handle>
  Owned<Handle> own(Handle handle,
                    void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*)) const {
    return {handle, [owner = device(), destroy](Handle h) { destroy(owner, h, nullptr); }};
  }

 private:
  Adapter adapter_;
  Owned<VkDevice> device_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkCommandPool> pool_;
  uint64_t timestamp_mask_ = 0;
};

// A command buffer that may be submitted many times. It sees all that earlier submissions wrote,
// and once it has been waited for, so does the host.
class Submission {
 public:
  explicit Submission(const Context& context);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  void record(const std::function<void(VkCommandBuffer)>& commands);
  void submit();
  void wait();  // Returns at once if it is not running.

 private:
  const Context& context_;
  Owned<VkFence> fence_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  bool running_ = false;
};

// Makes what came before visible to what follows.
void barrier_between_kernels(VkCommandBuffer commands);
void barrier_between_any(VkCommandBuffer commands);

}  // namespace gannet::vulkan
