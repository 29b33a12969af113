// Draws a file as a reply that arrives in pieces of so many bytes: draw_reply FILE BYTES.
#include "app/input.h"
#include "app/terminal/drawing/markdown_view.h"

int main(int, char** argv) {
  using namespace gannet::app;
  const std::string text = read_bytes(argv[1]);
  const size_t piece = std::strtoul(argv[2], nullptr, 10);
  MarkdownView view(Stream::Out);
  for (size_t at = 0; at < text.size(); at += piece) {
    view.add(std::string_view(text).substr(at, piece));
    view.draw();
  }
  view.finish();
  print("END");
}
