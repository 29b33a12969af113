#include "engine/files/hub/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <optional>

#include "engine/files/atomic_file.h"
#include "engine/files/convert/convert.h"
#include "engine/files/fingerprint.h"
#include "engine/files/hub/cache.h"
#include "engine/files/hub/choice.h"
#include "engine/files/hub/preview.h"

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
    fail("{}: a model on the hub is named owner/repo or owner/repo:quant", masked(model));
  }
  rest.remove_prefix(std::min(repository.size() + 1, rest.size()));
  return {std::string(repository), std::string(rest), std::string(file)};
}

// The GGUF files that a cache holds of one repository. Of two with one path it has the newer.
struct Holdings {
  struct Place {
    fs::path folder;
    uint32_t converter;  // The version that made the file; 0 if it was downloaded.
  };

  std::vector<Parts> ggufs;
  std::vector<Place> places;  // Of each.

  explicit Holdings(const Cache& cache) {
    const std::vector<std::string> commits = cache.commits();
    for (const std::string& commit : commits) add({cache.snapshot(commit), 0});
    for (uint32_t version = convert::format_version; version > 0; --version) {
      for (const std::string& commit : commits) add({cache.conversions(commit, version), version});
    }
  }

  void add(const Place& place) {
    for (Parts& gguf : find_ggufs(Cache::paths_in(place.folder))) {
      if (find(gguf) != nullptr) continue;
      ggufs.push_back(std::move(gguf));
      places.push_back(place);
    }
  }

  const Parts* find(const Parts& gguf) const {
    const auto found = std::ranges::find(ggufs, gguf);
    return found == ggufs.end() ? nullptr : &*found;
  }
  const Place& place_of(const Parts& gguf) const { return places[&gguf - ggufs.data()]; }
  fs::path path_of(const Parts& gguf) const { return place_of(gguf).folder / gguf.front(); }
  bool is_outdated(const Parts& gguf) const {
    return place_of(gguf).converter != 0 && place_of(gguf).converter < convert::format_version;
  }
};

std::vector<std::string> tags_of(std::span<const Parts> ggufs) {
  std::vector<std::string> tags;
  for (const Parts& gguf : ggufs) {
    if (is_language_model(gguf)) tags.push_back(tag_of(ggufs, gguf));
  }
  return tags;
}

// The hub has no hash of a conversion, so its own is kept beside it.
std::string record_of(const fs::path& conversion) { return conversion.string() + ".hash"; }

class Fetch {
 public:
  Fetch(const Settings& settings, Request request, const Callbacks& callbacks)
      : settings_(settings),
        request_(std::move(request)),
        callbacks_(callbacks),
        cache_(settings.cache, request_.repository),
        held_(cache_) {}

  fs::path run() const {
    if (const Parts* gguf = surely_meant(); gguf && !can_be_renewed(*gguf)) return use(*gguf);
    if (settings_.offline) return make_do(request_.repository + ": gannet is set to work offline");
    std::optional<Remote> remote;
    try {
      remote.emplace(settings_, request_.repository, callbacks_.progress);
    } catch (const Unreachable& error) {
      return make_do(error.what());
    } catch (const Error& error) {  // A network's sign-in page, say, or a repository that is gone.
      if (pick(held_.ggufs) == nullptr) throw;
      return make_do(error.what());
    }
    const Parts* gguf = held_.find(meant_among(remote->paths()));
    fs::path path = gguf && !can_be_renewed(*gguf) ? use(*gguf) : download(*remote);
    cache_.set_listing(remote->paths());
    return path;
  }

  Pulled pull() const {
    using enum Pulled::Outcome;
    if (settings_.offline) fail("{}: gannet is set to work offline", request_.repository);
    Remote remote(settings_, request_.repository, callbacks_.progress);
    const std::vector<std::string> paths = remote.paths();
    const Parts meant = meant_among(paths);
    const Parts* gguf = held_.find(meant);
    const bool is_converted = pick(find_ggufs(paths)) == nullptr;
    const Parts sources = is_converted && !meant.empty() ? find_checkpoint(paths) : meant;
    const auto is_unchanged = [&](const std::string& path) {
      return cache_.is_unchanged(remote, held_.place_of(*gguf).folder.filename().string(), path);
    };
    Pulled pulled{.outcome = gguf == nullptr ? Fetched : Updated};
    if (gguf && !held_.is_outdated(*gguf) && std::ranges::all_of(sources, is_unchanged)) {
      pulled = {held_.path_of(*gguf), Unchanged};
      if (uint64_t hash = 0; is_converted) {
        if (!(std::ifstream(record_of(pulled.path)) >> hash)) {
          pulled.outcome = Updated;
        } else if (hash != hash_content(MappedFile(pulled.path))) {
          pulled.outcome = Repaired;
          fs::remove(pulled.path);
        }
      }
    }
    if (!is_converted || pulled.outcome != Unchanged) {
      for (const std::string& path : sources) {
        if (cache_.drop_if_damaged(remote, path)) pulled.outcome = Repaired;
      }
    }
    if (pulled.outcome != Unchanged) pulled.path = download(remote);
    cache_.set_listing(paths);
    return pulled;
  }

 private:
  const Parts* pick(std::span<const Parts> ggufs) const {
    if (request_.file.empty()) return choose(ggufs, request_.tag);
    const auto gguf = std::ranges::find_if(
        ggufs, [&](const Parts& parts) { return std::ranges::count(parts, request_.file) > 0; });
    return gguf == ggufs.end() ? nullptr : &*gguf;
  }

  // What the request means in a repository with these files: one of them, a conversion, or nothing.
  Parts meant_among(std::span<const std::string> paths) const {
    const std::vector<Parts> ggufs = find_ggufs(paths);
    if (const Parts* gguf = pick(ggufs)) return *gguf;
    return conversion_type() && !find_checkpoint(paths).empty() ? Parts{conversion_name()}
                                                                : Parts{};
  }

  Parts meant_when_last_listed() const {
    const auto listing = cache_.listing();
    return listing ? meant_among(*listing) : Parts{};
  }

  // The cached model that the hub too would give, or null if there is none or only the hub can say.
  const Parts* surely_meant() const {
    if (const Parts meant = meant_when_last_listed(); !meant.empty()) return held_.find(meant);
    const Parts* gguf = pick(held_.ggufs);
    return gguf && (!request_.file.empty() || is_sure_choice(*gguf, request_.tag)) ? gguf : nullptr;
  }

  std::optional<std::string> commit_with_checkpoint() const {
    for (const std::string& commit : cache_.commits()) {
      if (!find_checkpoint(Cache::paths_in(cache_.snapshot(commit))).empty()) return commit;
    }
    return std::nullopt;
  }

  // An earlier converter's file is made again if its safetensors are still here. That waits for a
  // connection, since today's converter may read small files which that one did not fetch.
  bool can_be_renewed(const Parts& gguf) const {
    return held_.is_outdated(gguf) && conversion_type() && commit_with_checkpoint();
  }

  void tell(const std::string& message) const {
    if (callbacks_.on_substitute) callbacks_.on_substitute(message);
  }

  fs::path use(const Parts& gguf) const {
    fs::path path = held_.path_of(gguf);
    if (held_.is_outdated(gguf)) {
      tell(fmt::format("{}: an earlier gannet converted this; delete it to have it made again.",
                       path.string()));
    }
    return path;
  }

  // The nearest that the cache can give when the hub cannot be asked.
  fs::path make_do(const std::string& obstacle) const {
    const Parts meant = meant_when_last_listed();
    const Parts* gguf = held_.find(meant) ? held_.find(meant) : pick(held_.ggufs);
    const auto commit = conversion_type() ? commit_with_checkpoint() : std::nullopt;
    const auto name_substitute = [&](const Parts& used) {
      if (used == meant || (meant.empty() && is_sure_choice(used, request_.tag))) return;
      tell(fmt::format(
          "{}, so the cached {} is used {}.", obstacle, used.front(),
          meant.empty() ? "and may not be the usual choice" : "in place of " + meant.front()));
    };
    const bool only_another_format = gguf && held_.place_of(*gguf).converter != 0 && commit &&
                                     gguf->front() != conversion_name();
    if (gguf && !only_another_format) {
      name_substitute(*gguf);
      return use(*gguf);
    }
    if (commit) {
      name_substitute({conversion_name()});
      return convert(*commit);
    }
    const std::vector<std::string> tags = tags_of(held_.ggufs);
    if (tags.empty()) fail("{}, and the model is not in the cache", obstacle);
    fail("{}, and the cache has only {}", obstacle, fmt::join(tags, ", "));
  }

  // Null if converting would not give what was asked for.
  const quantizing::FileType* conversion_type() const {
    const std::string tag = request_.tag.empty() ? "Q8_0" : request_.tag;
    const quantizing::FileType* type = quantizing::find_file_type(tag);
    // A file that was made under another spelling of its tag would not be found again.
    return request_.file.empty() && type && type->name.size() == tag.size() ? type : nullptr;
  }

  // The repository's name may hold a tag of its own, so the file's does not repeat it.
  std::string conversion_name() const {
    return fmt::format("model-{}.gguf", conversion_type()->name);
  }

  fs::path download(Remote& remote) const {
    const std::vector<std::string> paths = remote.paths();
    const Parts meant = meant_among(paths);
    const fs::path snapshot = cache_.snapshot(remote.commit());
    const std::vector<Parts> ggufs = find_ggufs(paths);
    if (const Parts* gguf = pick(ggufs)) {
      if (callbacks_.check) callbacks_.check(preview(remote, *gguf));
      for (const std::string& part : *gguf) cache_.add(remote, part);
      return snapshot / gguf->front();
    }

    const std::vector<std::string> checkpoint = find_checkpoint(paths);
    if (meant.empty()) refuse(ggufs, !checkpoint.empty());
    // The small files are checked before gigabytes are fetched for nothing.
    cache_.add(remote, "config.json");
    convert::check_config(snapshot);
    for (const std::string& path : checkpoint) {
      if (!path.ends_with(".safetensors")) cache_.add(remote, path);
    }
    convert::check_vocabulary(snapshot);
    for (const std::string& path : checkpoint) cache_.add(remote, path);
    return convert(remote.commit());
  }

  fs::path convert(const std::string& commit) const {
    const std::string name = fs::path(request_.repository).filename().string();
    fs::path output = cache_.conversions(commit, convert::format_version) / conversion_name();
    make_folder(output.parent_path());
    convert::write_gguf(cache_.snapshot(commit), output,
                        {.type = *conversion_type(), .progress = callbacks_.progress}, name);
    write_atomically(record_of(output), cache_entry,
                     std::to_string(hash_content(MappedFile(output))));
    return output;
  }

  [[noreturn]] void refuse(std::span<const Parts> ggufs, bool has_checkpoint) const {
    std::vector<std::string> choices;
    if (request_.file.empty()) {
      choices = tags_of(ggufs);
      if (has_checkpoint) choices.emplace_back("any type that `gannet convert` makes");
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
  const Callbacks& callbacks_;
  Cache cache_;
  Holdings held_;
};

}  // namespace

fs::path fetch(const Settings& settings, std::string_view model, std::string_view file,
               const Callbacks& callbacks) {
  return Fetch(settings, parse(model, file), callbacks).run();
}

Pulled pull(const Settings& settings, std::string_view model, std::string_view file,
            const Callbacks& callbacks) {
  return Fetch(settings, parse(model, file), callbacks).pull();
}

std::vector<StoredModel> cached_models(const Settings& settings) {
  std::vector<StoredModel> models;
  for (const std::string& repository : Cache::repositories(settings.cache)) {
    const Holdings held(Cache(settings.cache, repository));
    for (const Parts& gguf : held.ggufs) {
      if (!is_language_model(gguf)) continue;
      const fs::path& folder = held.place_of(gguf).folder;
      StoredModel model{repository + ":" + tag_of(held.ggufs, gguf), folder / gguf.front()};
      for (const std::string& part : gguf) model.bytes += fs::file_size(folder / part);
      models.push_back(std::move(model));
    }
  }
  std::ranges::sort(models, {}, &StoredModel::name);
  return models;
}

uint64_t remove_model(const Settings& settings, const StoredModel& model) {
  const Cache cache(settings.cache, parse(model.name, {}).repository);
  const Holdings held(cache);
  for (const Parts& gguf : held.ggufs) {
    if (held.path_of(gguf) != model.path) continue;
    for (const std::string& part : gguf) cache.remove(part);
    if (held.place_of(gguf).converter != 0) cache.remove(record_of(gguf.front()));
  }
  uint64_t left = 0;
  for (const std::string& path : Cache::paths_in(cache.folder())) {
    const fs::path file = cache.folder() / path;
    const bool is_own_record = path.starts_with("refs/") || path == "gannet-listing";
    const bool is_link = path.starts_with("snapshots/") && !cache.blob_of(file).empty();
    if (!is_link && !is_own_record) left += fs::file_size(file);
  }
  if (left == 0) fs::remove_all(cache.folder());
  return left;
}

void remove_repository(const Settings& settings, std::string_view repository) {
  const Request request = parse(repository, {});
  if (!request.tag.empty()) fail("{}: a whole repository is named with no tag", repository);
  if (fs::remove_all(Cache(settings.cache, request.repository).folder()) == 0) {
    fail("{}: it is not in {}", request.repository, settings.cache.string());
  }
}

}  // namespace gannet::hub
