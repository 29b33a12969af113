#include "kernels/platform/module.h"

#include "kernels/base/error.h"
#include "kernels/platform/system.h"

namespace gannet {

void* load_module(const std::string& name) try {
  void* entry = find_symbol(open_library(Library::Module, name), "gannet_" + name);
  if (entry == nullptr) fail("it has no gannet_{}", name);
  return entry;
} catch (const Error& reason) {
  fail("its optional module did not load ({})", reason.what());
}

}  // namespace gannet
