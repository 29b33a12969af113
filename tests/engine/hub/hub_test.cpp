#include "engine/hub/hub.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <openssl/sha.h>

#include <deque>

#include "engine/gguf/atomic_file.h"
#include "engine/gguf/file.h"
#include "engine/hub/choice.h"
#include "tests/engine/hub/mock_server.h"
#include "tests/support/files.h"

namespace gannet::hub {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using test::error_of;
using test::HttpReply;
using test::HttpRequest;
using test::read_file;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string weights = "0123456789abcdefghijklmnopqrstuvwxyz";
const std::string weights_hash = "74e7e5bb9d22d6db26bf76946d40fff3ea9f0346b884fd0694920fccfad15e33";

// As the hub lists a file. Only models are large files.
std::string listing_entry(const std::string& path, const std::string& content) {
  const bool is_large = path.ends_with(".gguf") || path.ends_with(".safetensors");
  const std::string hashed =
      is_large ? content : fmt::format("blob {}{}{}", content.size(), '\0', content);
  std::vector<unsigned char> digest(is_large ? SHA256_DIGEST_LENGTH : SHA_DIGEST_LENGTH);
  (is_large ? SHA256 : SHA1)(reinterpret_cast<const unsigned char*>(hashed.data()), hashed.size(),
                             digest.data());
  const std::string facts =
      fmt::format(R"("oid": "{:02x}", "size": {})", fmt::join(digest, ""), content.size());
  return fmt::format(R"({{"type": "file", "path": "{}", {}}})", path,
                     is_large ? R"("oid": "pointer", "lfs": {)" + facts + "}" : facts);
}

HttpReply ranged(const HttpRequest& request, const std::string& content) {
  const std::string range = request.header("Range");
  if (range.empty()) return {200, content};
  const size_t start = std::stoul(range.substr(range.find('=') + 1));
  return {206, content.substr(start),
          fmt::format("Content-Range: bytes {}-{}/{}", start, content.size() - 1, content.size())};
}

// A hub with the one repository me/m.
class Hub : public testing::Test {
 protected:
  using Fault = std::function<void(HttpReply&)>;

  Hub() {
    setenv("no_proxy", "*", 1);
    settings = {.endpoint = server.url(), .cache = folder.path(), .first_retry = 1ms};
  }

  std::string listing() const {
    std::string text = R"([{"type": "directory", "path": "docs"})";
    for (const auto& [path, content] : files) text += ", " + listing_entry(path, content);
    return text + "]";
  }

  HttpReply serve(const HttpRequest& request) {
    std::string target = request.target;
    if (fixed.contains(target)) return fixed[target];
    if (target == "/api/models/me/m/revision/main") return {200, R"({"sha": ")" + commit + "\"}"};
    if (target == tree()) return {200, listing()};
    const std::string prefix = "/me/m/resolve/" + commit + "/";
    if (!target.starts_with(prefix)) return {404};
    target.erase(0, prefix.size());
    downloads.push_back(target + request.header("Range"));
    if (!files.contains(target)) return {404};
    HttpReply reply = ranged(request, files[target]);
    if (!faults.empty()) {
      faults.front()(reply);
      faults.pop_front();
    }
    return reply;
  }

  void publish_checkpoint() {
    files.clear();
    for (const auto& entry : fs::directory_iterator("tests/engine/convert/data/llama3")) {
      files[entry.path().filename()] = read_file(entry.path());
    }
  }

  std::string tree() const { return "/api/models/me/m/tree/" + commit + "?recursive=true"; }
  std::string content(std::string_view model = "me/m") { return read_file(fetch(settings, model)); }
  std::string refusal(std::string_view model = "me/m", std::string_view file = {}) {
    return error_of([&] { fetch(settings, model, file); });
  }
  static Fault replace_with(const HttpReply& other) {
    return [other](HttpReply& reply) { reply = other; };
  }
  static Fault drop_after(size_t bytes) {
    return [bytes](HttpReply& reply) { reply.drop_after = bytes; };
  }

  std::string commit = std::string(40, 'c');
  std::map<std::string, std::string> files = {{"m-Q4_K_M.gguf", weights}, {"m-Q8_0.gguf", "eight"}};
  std::map<std::string, HttpReply> fixed;  // By target; these come before all else.
  std::deque<Fault> faults;                // One for each of the next downloads.
  std::vector<std::string> downloads;      // The path, then the range if there was one.
  test::TempFolder folder;
  const fs::path repository = folder / "models--me--m";
  const fs::path blob = repository / "blobs" / weights_hash;
  const fs::path draft = blob.string() + ".incomplete";
  test::MockServer server{[this](const HttpRequest& request) { return serve(request); }};
  Settings settings;
};

TEST_F(Hub, DownloadsIntoTheLayoutOfHuggingFace) {
  std::vector<uint64_t> done;
  const fs::path path = fetch(settings, "me/m", {}, [&](const Progress& progress) {
    if (progress.action != "Downloading") return;
    EXPECT_EQ(progress.total, weights.size());
    done.push_back(progress.done);
  });
  EXPECT_EQ(path, repository / "snapshots" / commit / "m-Q4_K_M.gguf");
  EXPECT_EQ(fs::read_symlink(path), "../../blobs/" + weights_hash);
  EXPECT_EQ(read_file(path), weights);
  EXPECT_EQ(read_file(repository / "refs/main"), commit);
  EXPECT_EQ(done.back(), weights.size());
  EXPECT_EQ(std::ranges::count(done, weights.size()), 1);
}

TEST_F(Hub, LooksInTheCacheFirstAndInOlderCommitsToo) {
  EXPECT_EQ(content(), weights);
  commit = std::string(40, 'd');
  EXPECT_EQ(content("https://huggingface.co/me/m:q8_0"), "eight");
  const size_t requests = server.requests().size();
  EXPECT_EQ(content("me/m:Q4_K_M"), weights);
  EXPECT_EQ(read_file(fetch(settings, "me/m", "m-Q8_0.gguf")), "eight");
  EXPECT_EQ(server.requests().size(), requests);

  const std::vector<CachedModel> models = cached_models(settings);
  ASSERT_EQ(models.size(), 2u);
  EXPECT_EQ(models[0].name, "me/m:Q4_K_M");
  EXPECT_EQ(models[1].bytes, 5u);
  EXPECT_EQ(fetch(settings, models[1].name), models[1].path);
}

TEST_F(Hub, WithoutTheNetworkSaysWhatTheCacheHas) {
  settings.offline = true;
  EXPECT_EQ(refusal(), "me/m: gannet is set to work offline, and the model is not in the cache");
  EXPECT_THAT(server.requests(), IsEmpty());
  EXPECT_THAT(cached_models(settings), IsEmpty());
  settings.offline = false;
  EXPECT_EQ(content(), weights);
  const test::Port closed;
  settings.endpoint = closed.url();
  EXPECT_THAT(refusal("me/m:Q8_0"),
              testing::AllOf(HasSubstr("cannot reach"), HasSubstr("the cache has only Q4_K_M")));
}

TEST_F(Hub, ListsTheChoicesOnAMiss) {
  files = {{"m-BF16.gguf", "b"}, {"m-Q8_0.gguf", "q"}, {"mmproj-F16.gguf", "p"}};
  EXPECT_EQ(refusal("me/m:F16"), "me/m: it has no F16; the choices are BF16, Q8_0");
  EXPECT_THAT(refusal("me/m", "x.gguf"), HasSubstr("no x.gguf; the choices are m-BF16.gguf, "));
  files = {{"README.md", "hello"}};
  EXPECT_THAT(refusal(), HasSubstr("no GGUF model, nor safetensors"));
  EXPECT_THAT(downloads, IsEmpty());
}

TEST_F(Hub, FetchesEveryPartAndOnlyThoseThatAreMissing) {
  const std::string first = "Q6_K/m-00001-of-00002.gguf", second = "Q6_K/m-00002-of-00002.gguf";
  files = {{first, "one"}, {second, weights}};
  const fs::path path = fetch(settings, "me/m:Q6_K");
  EXPECT_EQ(read_file(path), "one");
  EXPECT_EQ(cached_models(settings).at(0).bytes, 3 + weights.size());
  fs::remove(blob);
  EXPECT_THAT(cached_models(settings), IsEmpty());
  EXPECT_EQ(fetch(settings, "me/m", second), path);
  EXPECT_THAT(downloads, ElementsAre(first, second, second));
}

TEST_F(Hub, TheTokenGoesToTheEndpointAlone) {
  test::MockServer other([&](const HttpRequest& request) {
    return request.target == "/page2" ? HttpReply{200, listing()} : ranged(request, weights);
  });
  settings.token = "hf_secret\r\n";
  fixed[tree()] = {200, "[]", "Link: <" + other.url() + R"(/page2>; rel="next")"};
  fixed["/moved"] = {302, "Found", "Location: " + other.url() + "/another-port"};
  fixed["/away"] = {302, "Found", "Location: " + other.url("localhost") + "/another-host"};
  for (const std::string target : {"/moved", "/away"}) {
    faults = {replace_with({307, "Moved", "Location: " + target})};
    test::write_file(draft, weights.substr(0, 9));
    EXPECT_EQ(content(), weights);
    EXPECT_EQ(other.requests().back().header("Range"), "bytes=9-");
    fs::remove(blob);
  }
  for (const HttpRequest& request : server.requests()) {
    EXPECT_EQ(request.header("Authorization"), "Bearer hf_secret") << request.target;
  }
  EXPECT_EQ(other.requests().size(), 4u);
  for (const HttpRequest& request : other.requests()) {
    EXPECT_EQ(request.header("Authorization"), "") << request.target;
  }
}

TEST_F(Hub, RefusalsAreExplainedAndNotRetried) {
  EXPECT_EQ(refusal("me/absent"), "me/absent: not found (HTTP 404)");
  EXPECT_EQ(server.requests().size(), 1u);
  faults = {replace_with({401, "no"}), replace_with({401, "no"}), replace_with({403, "no"})};
  EXPECT_THAT(refusal(), HasSubstr("set HF_TOKEN (HTTP 401)"));
  settings.token = "hf_secret";
  EXPECT_EQ(refusal(),
            "me/m: m-Q4_K_M.gguf: not found, or the token is not valid for it (HTTP 401)");
  EXPECT_THAT(refusal(), HasSubstr("accept its terms"));
  EXPECT_TRUE(fs::is_empty(blob.parent_path()));
  settings.token = "hf_secret\nsecond line";
  EXPECT_EQ(refusal(), "the Hugging Face token holds a character that no token has");
}

TEST_F(Hub, WaitsAsLongAsABusyServerAsks) {
  faults = {replace_with({503, "down"}), replace_with({429, "busy", "Retry-After: 1"}),
            replace_with({429, "busy", R"(RateLimit: "resolvers";r=0;t=1)"})};
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(content(), weights);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 2s);
}

TEST_F(Hub, GivesUpOnAServerThatStaysBusy) {
  faults.assign(5, replace_with({429, "busy"}));
  EXPECT_THAT(refusal(), HasSubstr("too many requests"));
  faults = {replace_with({429, "busy", "Retry-After: 3600"})};
  EXPECT_THAT(refusal(), HasSubstr("too many requests"));
  EXPECT_EQ(downloads.size(), 6u);
}

TEST_F(Hub, ResumesAfterEachDroppedConnection) {
  faults.assign(7, drop_after(5));
  EXPECT_EQ(content(), weights);
  EXPECT_EQ(downloads.size(), 8u);
  EXPECT_EQ(downloads.back(), "m-Q4_K_M.ggufbytes=35-");
}

TEST_F(Hub, ResumesInTheNextRun) {
  faults.assign(5, drop_after(0));
  faults.front() = drop_after(10);
  EXPECT_THAT(refusal(), HasSubstr("me/m: m-Q4_K_M.gguf: the download failed"));
  EXPECT_EQ(read_file(draft), "0123456789");
  EXPECT_THAT(cached_models(settings), IsEmpty());
  EXPECT_EQ(content(), weights);
  EXPECT_EQ(downloads.back(), "m-Q4_K_M.ggufbytes=10-");
}

TEST_F(Hub, ACancelledDownloadKeepsItsBytes) {
  const auto cancel = [](const Progress& progress) {
    if (progress.done == 10) fail("cancelled");
  };
  faults = {drop_after(10)};
  EXPECT_EQ(error_of([&] { fetch(settings, "me/m", {}, cancel); }), "cancelled");
  EXPECT_EQ(read_file(draft), "0123456789");
}

TEST_F(Hub, EveryWaitCanBeCancelled) {
  const auto cancel_at = [&](std::string_view action) {
    return error_of([&] {
      fetch(settings, "me/m", {}, [&](const Progress& progress) {
        if (progress.action == action && progress.done == 0) fail("cancelled");
      });
    });
  };
  EXPECT_EQ(cancel_at("Finding"), "cancelled");
  make_folder(blob.parent_path());
  const AtomicFile other_download(blob);
  EXPECT_EQ(cancel_at("Waiting for"), "cancelled");
}

TEST_F(Hub, TakesTheFileThatAnotherDownloadFinishes) {
  make_folder(blob.parent_path());
  AtomicFile other_download(blob);
  const auto finish = [&](const Progress& progress) {
    if (progress.action != "Waiting for") return;
    other_download.write(weights);
    other_download.commit();
  };
  EXPECT_EQ(read_file(fetch(settings, "me/m", {}, finish)), weights);
  EXPECT_THAT(downloads, IsEmpty());
}

TEST_F(Hub, TriesAgainWhenTheNetworkGoesAfterTheStart) {
  const test::Port closed;
  faults = {replace_with({302, "", "Location: " + closed.url()})};
  EXPECT_EQ(content(), weights);
}

TEST_F(Hub, StartsAgainIfTheServerIgnoresTheRange) {
  faults = {drop_after(10), replace_with({200, weights})};
  EXPECT_EQ(content(), weights);
}

TEST_F(Hub, StartsAgainIfTheEarlierBytesWereWrong) {
  for (const size_t size : {size_t{5}, weights.size(), weights.size() + 5}) {
    test::write_file(draft, std::string(size, 'x'));
    EXPECT_EQ(content(), weights);
    fs::remove(blob);
  }
}

TEST_F(Hub, WrongContentNeverEntersTheCache) {
  faults = {[](HttpReply& reply) { reply.body[20] ^= 1; }, replace_with({200, weights + "x"})};
  EXPECT_THAT(refusal(), HasSubstr("does not have the right hash"));
  EXPECT_THAT(refusal(), HasSubstr("more than the file's 36 bytes"));
  EXPECT_TRUE(fs::is_empty(blob.parent_path()));
  EXPECT_EQ(content(), weights);
}

TEST_F(Hub, AReplyCannotNameAFileOutsideTheCache) {
  const auto with_entry = [&](std::string_view path, std::string_view id) {
    fixed[tree()] = {
        200,
        fmt::format(R"([{{"type": "file", "path": "{}", "oid": "{}", "size": 1}}])", path, id)};
    return refusal();
  };
  EXPECT_THAT(with_entry("../m.gguf", weights_hash), HasSubstr("leads out of the repository"));
  EXPECT_THAT(with_entry((folder / "m.gguf").string(), weights_hash), HasSubstr("leads out"));
  EXPECT_THAT(with_entry("m.gguf", "../x"), HasSubstr("gives no hash"));
  EXPECT_THAT(with_entry("m.gguf", std::string(64, '*')), HasSubstr("gated"));
  fixed[tree()] = {200, "<html>Sign in to this network</html>"};
  EXPECT_THAT(refusal(), HasSubstr("me/m: the hub's reply: not valid JSON"));
  commit = "..";
  EXPECT_THAT(refusal(), HasSubstr("sha is not a commit"));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Hub, NamesStayNames) {
  for (const char* name : {"m", "me/", "/m", "me/m/x", "../m", "me/..", "me/m?x", "me--x/m"}) {
    EXPECT_THAT(refusal(name), HasSubstr("is named owner/repo")) << name;
  }
  EXPECT_THAT(server.requests(), IsEmpty());
  files = {{"a b/#1?%.gguf", weights}};
  fixed["/me/m/resolve/" + commit + "/a%20b/%231%3F%25.gguf"] = {200, weights};
  EXPECT_EQ(content(), weights);
}

TEST_F(Hub, ConvertsSafetensorsOnce) {
  publish_checkpoint();
  EXPECT_THAT(refusal("me/m:Q4_K_M"), HasSubstr("Q8_0, F16, BF16 or F32 converted"));
  const fs::path path = fetch(settings, "me/m");
  EXPECT_EQ(gguf::File(path).find("token_embd.weight")->format, Format::Q8_0);
  EXPECT_EQ(gguf::File(path).metadata().string("general.name"), "m");
  EXPECT_THAT(downloads, testing::Not(testing::Contains("expected.json")));

  settings.offline = true;
  const auto unexpected = [](const Progress&) { ADD_FAILURE() << "converted again"; };
  EXPECT_EQ(fetch(settings, "me/m:Q8_0", {}, unexpected), path);
  EXPECT_EQ(gguf::File(fetch(settings, "me/m:f16")).find("token_embd.weight")->format, Format::F16);
  EXPECT_EQ(cached_models(settings).at(0).name, "me/m:F16");
}

TEST_F(Hub, FetchesNoWeightsThatItCannotConvert) {
  publish_checkpoint();
  files["config.json"] = R"({"model_type": "bert"})";
  EXPECT_THAT(refusal(), HasSubstr("config.json: model_type is bert"));
  EXPECT_THAT(downloads, ElementsAre("config.json"));
}

TEST(HubChoice, MatchesWholeTags) {
  const std::vector<std::string> paths = {
      "mmproj-F16.gguf", "mtp-Q8_0.gguf",    "imatrix.gguf",          "m-BF16.gguf",
      "m.f16.gguf",      "m-UD-Q4_K_M.gguf", "m-Q4_K_M.gguf",         "m-Q4_K_S.gguf",
      "model_q4_0.gguf", "m-Q4_0_8_8.gguf",  "m-IQ4_XS-imatrix.gguf", "m-Q8_0-00001-of-00002.gguf",
  };
  const std::vector<Parts> ggufs = find_ggufs(paths);
  const std::pair<const char*, const char*> cases[] = {
      {"F16", "m.f16.gguf"},
      {"bf16", "m-BF16.gguf"},
      {"", "m-Q4_K_M.gguf"},
      {"UD-Q4_K_M", "m-UD-Q4_K_M.gguf"},
      {"Q4_0", "model_q4_0.gguf"},
      {"IQ4_XS", "m-IQ4_XS-imatrix.gguf"},
      {"Q4_K", "none"},
      {"K_M", "none"},
      {"Q4_XS", "none"},
      {"Q8_0", "none"},
      {"mmproj", "none"},
  };
  for (const auto& [tag, path] : cases) {
    const Parts* chosen = choose(ggufs, tag);
    EXPECT_EQ(chosen ? chosen->front() : "none", path) << tag;
  }
  for (const Parts& gguf : ggufs) {
    EXPECT_EQ(choose(ggufs, tag_of(ggufs, gguf)) == &gguf, is_language_model(gguf)) << gguf[0];
  }
}

TEST(HubSettings, ComeFromTheEnvironment) {
  const test::TempFolder home;
  for (const char* name :
       {"MODEL_ENDPOINT", "HF_ENDPOINT", "HF_HOME", "XDG_CACHE_HOME", "LLAMA_CACHE", "HF_HUB_CACHE",
        "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"}) {
    setenv(name, "", 1);
  }
  const auto with = [](const char* name, const std::string& value) {
    setenv(name, value.c_str(), 1);
    return Settings::from_environment();
  };
  const Settings plain = with("HOME", home.path());
  EXPECT_EQ(plain.cache, home / ".cache/huggingface/hub");
  EXPECT_EQ(plain.endpoint, "https://huggingface.co");
  EXPECT_FALSE(plain.offline);
  EXPECT_EQ(with("XDG_CACHE_HOME", "/x").cache, "/x/huggingface/hub");
  test::write_file(home / "hf/token", "from_file\r\n");
  EXPECT_EQ(with("HF_HOME", "~/hf").cache, home / "hf/hub");
  EXPECT_EQ(with("HF_HUB_CACHE", "/y").cache, "/y");
  EXPECT_EQ(with("HF_TOKEN", "").token, "from_file");
  EXPECT_EQ(with("HF_TOKEN", "given").token, "given");
  EXPECT_EQ(with("HF_ENDPOINT", "https://mirror.invalid").endpoint, "https://mirror.invalid");
  EXPECT_TRUE(with("HF_HUB_OFFLINE", "True").offline);
}

}  // namespace
}  // namespace gannet::hub
