#include "engine/files/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <thread>

#include "kernels/platform/system.h"

namespace gannet::hub {
namespace {

using namespace std::chrono_literals;

constexpr int most_retries = 4;  // In a row, with no new bytes between them.
constexpr std::chrono::seconds longest_wait = 60s;

long status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

// One request's callbacks. An exception waits in `thrown`, as it may not pass through libcurl.
struct Transfer {
  CURL* curl;
  const Sink& sink;
  bool asked_for_part;
  bool started = false;
  std::exception_ptr thrown;

  template <typename Action>
  bool succeeds(Action action) {
    try {
      if (!thrown) action();
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown;
  }

  static size_t on_data(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    const auto take = [&] {
      const bool is_part = transfer.asked_for_part && status_of(transfer.curl) == 206;
      if (!std::exchange(transfer.started, true) && !is_part) transfer.sink.clear();
      transfer.sink.append({bytes, count});
    };
    return transfer.succeeds(take) ? count : 0;
  }

  static int on_tick(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& transfer = *static_cast<Transfer*>(self);
    return transfer.succeeds(transfer.sink.tick) ? 0 : 1;
  }
};

void wait(std::chrono::milliseconds time, const Sink& sink) {
  for (constexpr auto step = 100ms; time > 0ms; time -= step) {
    std::this_thread::sleep_for(std::min(time, step));
    sink.tick();
  }
}

// From Retry-After, or from the hub's own `RateLimit: "api";r=0;t=SECONDS`.
std::chrono::seconds time_until_retry(CURL* curl) {
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  curl_header* header = nullptr;
  if (status_of(curl) == 429 &&
      curl_easy_header(curl, "RateLimit", 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
    const char* field = std::strstr(header->value, "t=");
    if (field != nullptr)
      seconds = std::max<curl_off_t>(seconds, std::strtol(field + 2, nullptr, 10));
  }
  return std::chrono::seconds(seconds);
}

std::string clean_token(const std::string& token) {
  const auto is_visible = [](char c) { return c > ' ' && c < 127; };
  std::string trimmed = token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
  if (!std::ranges::all_of(trimmed, is_visible)) {
    fail("the Hugging Face token holds a character that no token has");
  }
  return trimmed;
}

}  // namespace

std::string masked(std::string_view url) {
  constexpr size_t none = std::string_view::npos;
  const size_t colon = url.find(':');
  const size_t start = colon != none && url.substr(colon).starts_with("://") ? colon + 3 : 0;
  const size_t query = url.find_first_of("?#");
  // People leave any sign unescaped in a password, so it may reach to the last @.
  const size_t at_sign = url.rfind('@');
  const size_t host = at_sign == none ? start : at_sign + 1;
  if (query < host || host < start) return "***";
  return fmt::format("{}{}{}{}", url.substr(0, start), at_sign == none ? "" : "***@",
                     url.substr(host, query - host), query == none ? "" : "?***");
}

struct Client::Outcome {
  CURLcode code;
  long status;
  std::chrono::seconds retry_after;

  // Servers and proxies refuse a range with 416, but also with 400, 403, 501 and more.
  bool may_be_about_the_range() const {
    return code == CURLE_HTTP_RETURNED_ERROR && (!may_pass(true) || status == 501);
  }

  bool may_pass(bool answered_before) const {
    constexpr CURLcode broken[] = {CURLE_PARTIAL_FILE, CURLE_RECV_ERROR, CURLE_SEND_ERROR,
                                   CURLE_GOT_NOTHING,  CURLE_HTTP2,      CURLE_HTTP2_STREAM};
    constexpr CURLcode silent[] = {CURLE_OPERATION_TIMEDOUT, CURLE_COULDNT_RESOLVE_HOST,
                                   CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR};
    if (code == CURLE_HTTP_RETURNED_ERROR) return status == 408 || status == 429 || status >= 500;
    if (std::ranges::count(silent, code) > 0) return answered_before;
    return std::ranges::count(broken, code) > 0;
  }
};

Client::Client(const Settings& settings)
    : settings_(settings),
      root_(settings.endpoint + (settings.endpoint.ends_with('/') ? "" : "/")),
      token_(clean_token(settings.token)),
      curl_(curl_easy_init(), curl_easy_cleanup) {
  const bool secure = root_.starts_with("https://");
  if (!secure && !root_.starts_with("http://")) {
    fail("{}: the hub's address should start with https:// or http://", masked(settings.endpoint));
  }
  CURL* curl = curl_.get();
  if (curl == nullptr) fail("libcurl could not start");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "gannet");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 20L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, long(settings.patience.count()));
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::on_data);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::on_tick);
  // A libcurl that came with gannet, and not with the system, does not know where they are.
  const char* own_certificates = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &own_certificates);
  if (const auto file = certificate_file(); file && own_certificates == nullptr) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, file->c_str());
  }
}

std::string Client::url(std::string_view path) const {
  std::string result = root_;
  for (const std::filesystem::path& segment : std::filesystem::path(path)) {
    char* escaped = curl_easy_escape(curl_.get(), segment.string().c_str(), 0);
    result += (result.ends_with('/') ? "" : "/") + std::string(escaped);
    curl_free(escaped);
  }
  return result;
}

Client::Outcome Client::attempt(const std::string& url, const std::string& range,
                                const Sink& sink) {
  CURL* curl = curl_.get();
  Transfer transfer{curl, sink, !range.empty()};
  // libcurl withholds the token when a redirect changes the scheme, the host or the port.
  const bool authorize = !token_.empty() && url.starts_with(root_);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, authorize ? CURLAUTH_BEARER : CURLAUTH_BASIC);
  curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, authorize ? token_.c_str() : nullptr);
  curl_easy_setopt(curl, CURLOPT_RANGE, range.empty() ? nullptr : range.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);  // `transfer` is about to go.
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  return {code, status_of(curl), time_until_retry(curl)};
}

std::string Client::get(const std::string& url, std::string_view subject, const Sink& sink,
                        uint64_t end) {
  uint64_t furthest = sink.size();
  bool started_again = false;
  for (int retries = 0;; ++retries) {
    const std::string range = end > 0           ? fmt::format("{}-{}", sink.size(), end - 1)
                              : sink.size() > 0 ? fmt::format("{}-", sink.size())
                                                : "";
    Outcome outcome = attempt(url, range, sink);
    if (!range.empty() && outcome.may_be_about_the_range()) {
      answered_ = true;
      outcome = attempt(url, "", sink);  // The sink keeps its bytes unless this one brings any.
      if (!std::exchange(started_again, true)) furthest = 0;
    }
    answered_ |= outcome.status != 0;
    if (outcome.code == CURLE_OK) return next_page();
    if (sink.size() > furthest) {
      furthest = sink.size();
      retries = 0;
    }
    if (!outcome.may_pass(answered_) || retries == most_retries ||
        outcome.retry_after > longest_wait) {
      refuse(outcome, subject);
    }
    wait(std::max<std::chrono::milliseconds>(settings_.first_retry * (1 << retries),
                                             outcome.retry_after),
         sink);
  }
}

void Client::refuse(const Outcome& outcome, std::string_view subject) const {
  if (outcome.code != CURLE_HTTP_RETURNED_ERROR) {
    const char* cause = curl_easy_strerror(outcome.code);
    throw Unreachable(answered_ ? fmt::format("{}: the download failed: {}", subject, cause)
                                : fmt::format("{}: cannot reach {}: {}", subject,
                                              masked(settings_.endpoint), cause));
  }
  std::string_view cause = "the server refused the request";
  if (outcome.status == 401) {  // The hub answers so for a name that does not exist, too.
    cause = token_.empty() ? "not found, or private or gated; check the name, or set HF_TOKEN"
                           : "not found, or the token is not valid for it";
  } else if (outcome.status == 403) {
    cause = "access is denied; if the model is gated, accept its terms on its page";
  } else if (outcome.status == 404) {
    cause = "not found";
  } else if (outcome.status == 429) {
    cause = "too many requests; try again in a few minutes";
  } else if (outcome.status >= 500) {
    cause = "the server is failing; try again later";
  }
  const std::string message = fmt::format("{}: {} (HTTP {})", subject, cause, outcome.status);
  if (outcome.may_pass(true)) throw Unreachable(message);
  throw Error(message);
}

// From a header such as `Link: <URL>; rel="next"`.
std::string Client::next_page() const {
  curl_header* header = nullptr;
  if (curl_easy_header(curl_.get(), "Link", 0, CURLH_HEADER, -1, &header) != CURLHE_OK) return {};
  const std::string_view links = header->value;
  const size_t end = links.find(R"(>; rel="next")");
  if (end == std::string_view::npos) return {};
  const size_t start = links.rfind('<', end) + 1;
  return std::string(links.substr(start, end - start));
}

}  // namespace gannet::hub
