#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "engine/files/convert/convert.h"
#include "engine/files/gguf/file.h"
#include "tests/support/files.h"

namespace gannet::convert {

namespace fs = std::filesystem;
using test::error_of;
using test::read_file;
using test::write_file;
using testing::HasSubstr;

inline const fs::path data = "tests/engine/files/convert/data";

// A copy of a tiny checkpoint, to change and convert.
class Convert : public testing::Test {
 protected:
  void start_from(std::string_view checkpoint) const {
    fs::remove_all(folder);
    fs::copy(data / checkpoint, folder);
  }

  void edit(std::string_view name, std::string_view from, std::string_view to) const {
    std::string text = read_file(folder / name);
    write_file(folder / name, text.replace(text.find(from), from.size(), to));
  }

  // Adds the members of a JSON object to a file, which may be new. Null removes one.
  void merge(std::string_view name, std::string_view object) const {
    auto root = nlohmann::json::parse(fs::exists(folder / name) ? read_file(folder / name) : "{}");
    root.merge_patch(nlohmann::json::parse(object));
    write_file(folder / name, root.dump());
  }

  gguf::File converted(Format format = Format::F32) const {
    write_gguf(folder, output, {*quantizing::find_file_type(info(format).name)});
    return gguf::File(output);
  }

  std::string refusal(Format format = Format::F32) const {
    return error_of([&] { converted(format); });
  }

  test::TempFolder scratch;
  const fs::path folder = scratch / "tiny";
  const fs::path output = scratch / "tiny.gguf";
};

}  // namespace gannet::convert
