#include "app/terminal/clipboard.h"

#include <openssl/evp.h>

#include <cstdio>
#include <cstdlib>

#include "app/terminal/output.h"
#include "kernels/base/error.h"

namespace gannet::app {
namespace {

struct Helper {
  const char* display_variable;
  const char* command;
};

// Each stays behind to serve the text, so it must not hold the terminal.
constexpr Helper helpers[] = {
    {"WAYLAND_DISPLAY", "exec >/dev/null 2>&1; wl-copy"},
    {"DISPLAY", "exec >/dev/null 2>&1; xclip -selection clipboard || xsel --clipboard --input"},
};

}  // namespace

bool copy_to_clipboard(const std::string& text) {
  for (const Helper& helper : helpers) {
    std::FILE* pipe = std::getenv(helper.display_variable) ? popen(helper.command, "w") : nullptr;
    if (pipe == nullptr) continue;
    const bool took_all = std::fwrite(text.data(), 1, text.size(), pipe) == text.size();
    if (pclose(pipe) == 0 && took_all) return true;
  }
  if (!takes_escapes(Stream::Out)) fail("there is no clipboard: it needs a desktop or a terminal");
  std::string base64((text.size() + 2) / 3 * 4 + 1, 0);
  base64.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()),
                                reinterpret_cast<const unsigned char*>(text.data()),
                                int(text.size())));
  write_bytes(Stream::Out, "\x1b]52;c;" + base64 + "\x07");
  return false;
}

}  // namespace gannet::app
