#include <cstring>

#include "engine/files/atomic_file.h"
#include "engine/files/hub/choice.h"
#include "engine/files/hub/http.h"
#include "tests/engine/files/hub/mock_hub.h"

namespace gannet::hub {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using test::HttpReply;
using test::HttpRequest;
using test::read_file;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Hub, DownloadsIntoTheLayoutOfHuggingFace) {
  std::vector<uint64_t> done;
  const auto record = [&](const Progress& progress) {
    if (progress.action != "Downloading") return;
    EXPECT_EQ(progress.total, weights.size());
    done.push_back(progress.done);
  };
  const fs::path path = fetch(settings, "me/m", {}, {record});
  EXPECT_EQ(path, repository / "snapshots" / commit / "m-Q4_K_M.gguf");
  if (!test::is_windows) {
    EXPECT_EQ(fs::read_symlink(path), "../../blobs/" + weights_hash);
  }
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

  const std::vector<StoredModel> models = cached_models(settings);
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

TEST_F(Hub, RunsItsOwnChoiceWhateverElseIsCached) {
  for (const std::string usual : {"m-Q4_K_M.gguf", "m-Q8_0.gguf", "m.gguf"}) {
    for (const bool listed : {true, false}) {  // Another client leaves no listing.
      fs::remove_all(repository);
      files = {{"m-Q2_K.gguf", "two"}, {usual, weights}};
      EXPECT_EQ(content("me/m:Q2_K"), "two");
      if (!listed) fs::remove(repository / "gannet-listing");
      EXPECT_EQ(content(), weights) << usual;
      const size_t requests = server.requests().size();
      EXPECT_EQ(content(), weights);
      EXPECT_EQ(server.requests().size(), requests) << usual;
    }
  }
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(Hub, ACachedVariantIsNotTheTagItself) {
  files["m-UD-Q4_K_M.gguf"] = "variant";
  for (const char* request : {"me/m", "me/m:Q4_K_M"}) {
    fs::remove_all(repository);
    EXPECT_EQ(content("me/m:UD-Q4_K_M"), "variant");
    fs::remove(repository / "gannet-listing");
    EXPECT_EQ(content(request), weights);
  }
}

TEST_F(Hub, WithoutTheHubNamesTheSubstitute) {
  EXPECT_EQ(content("me/m:Q8_0"), "eight");
  settings.offline = true;
  EXPECT_EQ(content(), "eight");
  EXPECT_THAT(notes, ElementsAre("me/m: gannet is set to work offline, so the cached m-Q8_0.gguf "
                                 "is used in place of m-Q4_K_M.gguf."));
  notes.clear();
  settings.offline = false;
  fs::remove(repository / "gannet-listing");
  for (const HttpReply& reply : {HttpReply{503}, HttpReply{200, "<html>"}}) {
    fixed[tree()] = reply;
    EXPECT_EQ(content(), "eight");
  }
  const test::Port closed;
  settings.endpoint = closed.url();
  EXPECT_EQ(content(), "eight");
  EXPECT_EQ(content("me/m:Q8_0"), "eight");
  EXPECT_EQ(notes.size(), 3u);
  EXPECT_THAT(notes, testing::Each(HasSubstr("the cached m-Q8_0.gguf is used")));
}

TEST_F(Hub, NoMessageShowsASecretOfAnAddress) {
  const test::Port closed;
  const std::string host = closed.url().substr(std::strlen("http://"));
  for (const std::string& endpoint :
       {"http://me:secret@" + host, "http://secret@" + host, "me:secret@" + host,
        "http://" + host + "/?signature=secret"}) {
    settings.endpoint = endpoint;
    EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("***"), testing::Not(HasSubstr("secret"))));
  }
  settings.endpoint = server.url().insert(std::strlen("http://"), "me:secret@");
  EXPECT_THAT(refusal(settings.endpoint + "/me/m"), testing::StartsWith("http://***@127.0.0.1:"));
  faults.assign(5, replace_with({302, "", "Location: http://me:secret@" + host + "/?s=secret"}));
  EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("failed"), testing::Not(HasSubstr("secret"))));
  EXPECT_EQ(server.requests().back().header("Authorization"), "Basic bWU6c2VjcmV0");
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
  remove_blobs(blob);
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
    remove_blobs(blob);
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
  EXPECT_EQ(error_of([&] { fetch(settings, "me/m", {}, {cancel}); }), "cancelled");
  EXPECT_EQ(read_file(draft), "0123456789");
}

TEST_F(Hub, EveryWaitCanBeCancelled) {
  const auto cancel_at = [&](std::string_view action) {
    const auto cancel = [&](const Progress& progress) {
      if (progress.action == action && progress.done == 0) fail("cancelled");
    };
    return error_of([&] { fetch(settings, "me/m", {}, {cancel}); });
  };
  EXPECT_EQ(cancel_at("Finding"), "cancelled");
  make_folder(blob.parent_path());
  const AtomicFile other_download(blob, AtomicFile::Resumable{});
  EXPECT_EQ(cancel_at("Waiting for"), "cancelled");
}

TEST_F(Hub, TakesTheFileThatAnotherDownloadFinishes) {
  make_folder(blob.parent_path());
  AtomicFile other_download(blob, AtomicFile::Resumable{});
  const auto finish = [&](const Progress& progress) {
    if (progress.action != "Waiting for") return;
    other_download.write(weights);
    other_download.commit();
  };
  EXPECT_EQ(read_file(fetch(settings, "me/m", {}, {finish})), weights);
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

TEST_F(Hub, StartsAgainIfADraftCannotBeCarriedOn) {
  for (const HttpReply& reply :
       {HttpReply{416}, HttpReply{400}, HttpReply{501}, HttpReply{206}, HttpReply{206, weights}}) {
    test::write_file(draft, weights.substr(0, 9));
    downloads.clear();
    faults = {replace_with(reply)};
    EXPECT_EQ(content(), weights) << reply.status;
    EXPECT_THAT(downloads, ElementsAre("m-Q4_K_M.ggufbytes=9-", "m-Q4_K_M.gguf"));
    remove_blobs(blob);
  }
}

TEST_F(Hub, ARefusalOfTheWholeFileKeepsTheDraft) {
  test::write_file(draft, weights.substr(0, 9));
  faults.assign(2, replace_with({401, "no"}));
  EXPECT_THAT(refusal(), HasSubstr("HTTP 401"));
  EXPECT_EQ(read_file(draft), weights.substr(0, 9));
}

TEST_F(Hub, StartsAgainIfTheEarlierBytesWereWrong) {
  for (const size_t size : {size_t{5}, weights.size(), weights.size() + 5}) {
    test::write_file(draft, std::string(size, 'x'));
    EXPECT_EQ(content(), weights);
    remove_blobs(blob);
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
  EXPECT_THAT(with_entry((folder / "m.gguf").generic_string(), weights_hash),
              HasSubstr("leads out"));
  EXPECT_THAT(with_entry("/m.gguf", weights_hash), HasSubstr("leads out"));
  if (test::is_windows) {
    for (const char* path : {R"(..\\m.gguf)", "C:m.gguf"}) {
      EXPECT_THAT(with_entry(path, weights_hash), HasSubstr("leads out"));
    }
  }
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
  if (test::is_windows) return;  // No name there can hold a question mark.
  files = {{"a b/#1?%.gguf", weights}};
  fixed["/me/m/resolve/" + commit + "/a%20b/%231%3F%25.gguf"] = {200, weights};
  EXPECT_EQ(content(), weights);
}

TEST_F(Hub, ConvertsSafetensorsOnce) {
  publish_checkpoint();
  EXPECT_THAT(refusal("me/m:IQ2_M"), HasSubstr("any type that `gannet convert` makes"));
  const fs::path path = fetch(settings, "me/m");
  EXPECT_EQ(gguf::File(path).find("token_embd.weight")->format, Format::Q8_0);
  EXPECT_EQ(gguf::File(path).metadata().string("general.name"), "m");
  EXPECT_THAT(downloads, testing::Not(testing::Contains("expected.json")));

  settings.offline = true;
  const auto unexpected = [](const Progress&) { ADD_FAILURE() << "converted again"; };
  EXPECT_EQ(fetch(settings, "me/m:Q8_0", {}, {unexpected}), path);
  EXPECT_EQ(gguf::File(fetch(settings, "me/m:f16")).find("token_embd.weight")->format, Format::F16);
  EXPECT_EQ(cached_models(settings).at(0).name, "me/m:F16");
  EXPECT_EQ(gguf::File(fetch(settings, "me/m:q4_k_m")).metadata().integer("general.file_type"), 15);
}

TEST_F(Hub, FetchesNoWeightsThatItCannotConvert) {
  publish_checkpoint();
  files["config.json"] = R"({"model_type": "bert"})";
  EXPECT_THAT(refusal(), HasSubstr("config.json: model_type is bert"));
  EXPECT_THAT(downloads, ElementsAre("config.json"));

  publish_checkpoint();
  fs::remove_all(repository);
  std::string& tokenizer = files["tokenizer.json"];
  tokenizer.replace(tokenizer.find(R"("BPE")"), 5, R"("WordPiece")");
  EXPECT_THAT(refusal(), HasSubstr("tokenizer.json"));
  EXPECT_THAT(downloads, testing::Not(testing::Contains(testing::EndsWith(".safetensors"))));
}

TEST_F(Hub, AnEarlierConvertersFileIsMadeAgainOrElseStillUsed) {
  publish_checkpoint();
  const fs::path made = fetch(settings, "me/m");
  const fs::path old = repository / "gannet-v1" / commit / made.filename();
  test::write_file(old, "old");
  fs::remove(made);
  fs::remove(repository / "gannet-listing");
  settings.offline = true;
  EXPECT_EQ(content("me/m:Q8_0"), "old");
  EXPECT_THAT(notes, ElementsAre(HasSubstr("an earlier gannet converted this")));
  EXPECT_EQ(cached_models(settings).at(0).path, old);
  settings.offline = false;
  downloads.clear();
  EXPECT_EQ(fetch(settings, "me/m:Q8_0"), made);

  fs::remove(made);
  remove_blobs(repository / "blobs");
  EXPECT_EQ(content(), "old");
  EXPECT_THAT(downloads, IsEmpty());
}

TEST(HubAddress, IsMaskedEvenIfItIsMalformed) {
  EXPECT_EQ(masked("https://host:8/a"), "https://host:8/a");
  EXPECT_EQ(masked("https://me:a@b/c@host/a?s=1"), "https://***@host/a?***");
  EXPECT_EQ(masked("me:a://b@host"), "***@host");
  EXPECT_EQ(masked("https://me:a#b@host"), "***");
  EXPECT_EQ(masked("https://host/?s=a@b"), "***");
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
    test::set_variable(name, "");
  }
  const auto with = [](const char* name, const std::string& value) {
    test::set_variable(name, value);
    return Settings::from_environment();
  };
  const Settings plain = with(test::is_windows ? "USERPROFILE" : "HOME", home.path().string());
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
