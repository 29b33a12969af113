#include "engine/hub/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "engine/convert/convert.h"
#include "engine/gguf/atomic_file.h"
#include "engine/hub/cache.h"
#include "engine/hub/choice.h"

namespace gannet::hub {
namespace {

namespace fs = std::filesystem;

struct Request {
  std::string repository;
  std::string tag;
  std::string file;
};

bool is_name(std::string_view text) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !text.empty() && text[0] != '.' && text.find("--") == std::string_view::npos &&
         std::ranges::all_of(text, is_allowed);
}

Request parse(std::string_view model, std::string_view file) {
  std::string_view rest = model;
  for (const std::string_view pasted : {"https://", "huggingface.co/", "hf.co/"}) {
    if (rest.starts_with(pasted)) rest.remove_prefix(pasted.size());
  }
  const std::string_view repository = rest.substr(0, rest.find(':'));
  const size_t slash = repository.find('/');
  if (slash == std::string_view::npos || !is_name(repository.substr(0, slash)) ||
      !is_name(repository.substr(slash + 1))) {
    fail("{}: a model on the hub is named owner/repo or owner/repo:quant", model);
  }
  rest.remove_prefix(std::min(repository.size() + 1, rest.size()));
  return {std::string(repository), std::string(rest), std::string(file)};
}

// The GGUF files that a cache holds of one repository. Of two with one path it has the newer.
struct Holdings {
  std::vector<Parts> ggufs;
  std::vector<fs::path> folders;  // Of each.

  explicit Holdings(const Cache& cache) {
    for (const std::string& commit : cache.commits()) {
      for (const fs::path& folder : {cache.snapshot(commit), cache.conversions(commit)}) {
        for (Parts& gguf : find_ggufs(Cache::paths_in(folder))) {
          if (std::ranges::count(ggufs, gguf) > 0) continue;
          ggufs.push_back(std::move(gguf));
          folders.push_back(folder);
        }
      }
    }
  }

  const fs::path& folder_of(const Parts& gguf) const { return folders[&gguf - ggufs.data()]; }
};

std::vector<std::string> tags_of(std::span<const Parts> ggufs) {
  std::vector<std::string> tags;
  for (const Parts& gguf : ggufs) {
    if (is_language_model(gguf)) tags.push_back(tag_of(ggufs, gguf));
  }
  return tags;
}

class Fetch {
 public:
  Fetch(const Settings& settings, Request request, const ProgressCallback& progress)
      : settings_(settings),
        request_(std::move(request)),
        progress_(progress),
        cache_(settings.cache, request_.repository) {}

  fs::path run() const {
    const Holdings held(cache_);
    if (const Parts* gguf = pick(held.ggufs)) return held.folder_of(*gguf) / gguf->front();

    std::string obstacle = request_.repository + ": gannet is set to work offline";
    try {
      if (!settings_.offline) return download();
    } catch (const Unreachable& error) {
      obstacle = error.what();
    }
    for (const std::string& commit : cache_.commits()) {
      const auto paths = Cache::paths_in(cache_.snapshot(commit));
      if (conversion_format() && !find_checkpoint(paths).empty()) return convert(commit);
    }
    const std::vector<std::string> tags = tags_of(held.ggufs);
    if (tags.empty()) fail("{}, and the model is not in the cache", obstacle);
    fail("{}, and the cache has only {}", obstacle, fmt::join(tags, ", "));
  }

 private:
  const Parts* pick(std::span<const Parts> ggufs) const {
    if (request_.file.empty()) return choose(ggufs, request_.tag);
    const auto gguf = std::ranges::find_if(
        ggufs, [&](const Parts& parts) { return std::ranges::count(parts, request_.file) > 0; });
    return gguf == ggufs.end() ? nullptr : &*gguf;
  }

  // Null if converting would not give what was asked for.
  const FormatInfo* conversion_format() const {
    const FormatInfo* format = find_format(request_.tag.empty() ? "q8_0" : request_.tag);
    return request_.file.empty() && format && convert::can_write(format->format) ? format : nullptr;
  }

  fs::path download() const {
    Remote remote(settings_, request_.repository, progress_);
    const fs::path snapshot = cache_.snapshot(remote.commit());
    const std::vector<Parts> ggufs = find_ggufs(remote.paths());
    if (const Parts* gguf = pick(ggufs)) {
      for (const std::string& part : *gguf) cache_.add(remote, part);
      return snapshot / gguf->front();
    }

    const std::vector<std::string> checkpoint = find_checkpoint(remote.paths());
    if (checkpoint.empty() || !conversion_format()) refuse(ggufs, !checkpoint.empty());
    cache_.add(remote, "config.json");
    convert::check_config(snapshot);  // Before gigabytes are fetched for nothing.
    for (const std::string& path : checkpoint) cache_.add(remote, path);
    return convert(remote.commit());
  }

  fs::path convert(const std::string& commit) const {
    const FormatInfo& format = *conversion_format();
    const std::string name = fs::path(request_.repository).filename();
    std::string tag(format.name);
    for (char& letter : tag) letter = char(std::toupper(letter));
    // The repository's name may hold a tag of its own, so the file's does not repeat it.
    fs::path output = cache_.conversions(commit) / fmt::format("model-{}.gguf", tag);
    make_folder(output.parent_path());
    convert::write_gguf(cache_.snapshot(commit), output, {format.format, name, progress_});
    return output;
  }

  [[noreturn]] void refuse(std::span<const Parts> ggufs, bool has_checkpoint) const {
    std::vector<std::string> choices;
    if (request_.file.empty()) {
      choices = tags_of(ggufs);
      if (has_checkpoint) choices.emplace_back("Q8_0, F16, BF16 or F32 converted from safetensors");
    } else {
      for (const Parts& gguf : ggufs) choices.push_back(gguf.front());
    }
    if (choices.empty()) {
      fail("{}: it has no GGUF model{}", request_.repository,
           has_checkpoint ? "" : ", nor safetensors with a config.json and a tokenizer.json");
    }
    fail("{}: it has no {}; the choices are {}", request_.repository,
         request_.file.empty() ? request_.tag : request_.file, fmt::join(choices, ", "));
  }

  const Settings& settings_;
  Request request_;
  const ProgressCallback& progress_;
  Cache cache_;
};

}  // namespace

fs::path fetch(const Settings& settings, std::string_view model, std::string_view file,
               const ProgressCallback& progress) {
  return Fetch(settings, parse(model, file), progress).run();
}

std::vector<CachedModel> cached_models(const Settings& settings) {
  std::vector<CachedModel> models;
  for (const std::string& repository : Cache::repositories(settings.cache)) {
    const Holdings held(Cache(settings.cache, repository));
    for (const Parts& gguf : held.ggufs) {
      if (!is_language_model(gguf)) continue;
      const fs::path& folder = held.folder_of(gguf);
      CachedModel model{repository + ":" + tag_of(held.ggufs, gguf), folder / gguf.front()};
      for (const std::string& part : gguf) model.bytes += fs::file_size(folder / part);
      models.push_back(std::move(model));
    }
  }
  std::ranges::sort(models, {}, &CachedModel::name);
  return models;
}

}  // namespace gannet::hub
