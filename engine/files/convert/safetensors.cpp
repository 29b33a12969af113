#include "engine/files/convert/safetensors.h"

#include <cstring>
#include <set>

#include "engine/files/json_node.h"

namespace gannet::convert {
namespace {

namespace fs = std::filesystem;

StoredTensor read_entry(const Node& entry, std::span<const std::byte> data) {
  const Node type = entry["dtype"];
  const FormatInfo* format = find_format(type.string());
  if (format == nullptr || !is_runnable(format->format) || format->quantized()) {
    type.refuse("is {}; only F32, F16 and BF16 can be converted", type.string());
  }
  StoredTensor tensor{.format = format->format};
  uint64_t size = format->block_bytes;
  for (const Node& length : entry["shape"].elements()) {
    tensor.shape.push_back(length.count());
    if (__builtin_mul_overflow(size, length.count(), &size)) entry.refuse("has an impossible size");
  }
  const std::vector<Node> offsets = entry["data_offsets"].elements();
  if (offsets.size() != 2 || offsets[1].natural() < size ||
      offsets[1].natural() - size != offsets[0].natural()) {
    entry.refuse("has offsets that do not fit its shape");
  }
  if (offsets[1].natural() > data.size()) entry.refuse("runs past the end: the file is cut short");
  tensor.data = data.subspan(offsets[0].natural(), size);
  return tensor;
}

// A file is a u64 length, that many bytes of JSON, and the data.
void read_file(const fs::path& path, Checkpoint& checkpoint) {
  const auto mapping = std::make_shared<const MappedFile>(path);
  const std::string_view text = mapping->text();
  if (text.starts_with("version https://git-lfs")) {
    fail("{}: this is a Git LFS pointer, not the weights; run `git lfs pull`", path.string());
  }
  uint64_t length = 0;
  if (text.size() >= sizeof length) std::memcpy(&length, text.data(), sizeof length);
  if (length == 0 || length > text.size() - sizeof length) {
    fail("{}: not a safetensors file, or one that is cut short", path.string());
  }
  const Node header = Node::parse(text.substr(sizeof length, length), path.string());
  for (const auto& [name, entry] : header.members()) {
    if (name == "__metadata__") continue;
    StoredTensor tensor = read_entry(entry, mapping->bytes().subspan(sizeof length + length));
    tensor.file = path.string();
    tensor.name = name;
    tensor.mapping = mapping;
    if (!checkpoint.emplace(name, std::move(tensor)).second) entry.refuse("is in two shards");
  }
}

std::set<std::string> file_names(const fs::path& folder, const std::string& whole) {
  if (fs::exists(folder / whole)) return {whole};
  const Node index = Node::read_if_present(folder / (whole + ".index.json"));
  if (!index) fail("{0}: it has neither {1} nor {1}.index.json", folder.string(), whole);
  std::set<std::string> names;
  for (const auto& [tensor, shard] : index["weight_map"].members()) {
    if (fs::path(shard.string()).has_parent_path()) shard.refuse("is outside the folder");
    names.insert(shard.string());
  }
  return names;
}

}  // namespace

Checkpoint read_safetensors(const fs::path& folder, const std::string& stem) {
  Checkpoint checkpoint;
  for (const std::string& name : file_names(folder, stem + ".safetensors"))
    read_file(folder / name, checkpoint);
  return checkpoint;
}

}  // namespace gannet::convert
