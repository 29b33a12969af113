#include "app/terminal/clipboard.h"

#include <openssl/evp.h>

#include "app/terminal/output.h"
#include "kernels/base/error.h"

namespace gannet::app {

bool copy_to_clipboard(const std::string& text) {
  if (copy_to_desktop(text)) return true;
  if (!takes_escapes(Stream::Out)) fail("there is no clipboard: it needs a desktop or a terminal");
  std::string base64((text.size() + 2) / 3 * 4 + 1, 0);
  base64.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()),
                                reinterpret_cast<const unsigned char*>(text.data()),
                                int(text.size())));
  write_bytes(Stream::Out, "\x1b]52;c;" + base64 + "\x07");
  return false;
}

}  // namespace gannet::app
