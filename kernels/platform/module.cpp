#include "kernels/platform/module.h"

#include <dlfcn.h>

#include "kernels/base/error.h"

namespace gannet {

void* load_module(const std::string& name) {
  void* library = dlopen(fmt::format("libgannet-{}.so", name).c_str(), RTLD_NOW);
  void* entry = library != nullptr ? dlsym(library, ("gannet_" + name).c_str()) : nullptr;
  if (entry == nullptr) fail("its optional module did not load ({})", dlerror());
  return entry;
}

}  // namespace gannet
