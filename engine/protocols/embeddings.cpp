// OpenAI's /v1/embeddings.
#include <openssl/evp.h>

#include <bit>

#include "engine/protocols/fields.h"

namespace gannet::protocols {
namespace {

std::string base64(std::span<const float> values) {
  static_assert(std::endian::native == std::endian::little);
  std::string text(values.size_bytes() / 3 * 4 + 5, 0);
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(values.data()),
                              int(values.size_bytes())));
  return text;
}

class EmbeddingsWriter : public Writer {
 public:
  EmbeddingsWriter(const Context& context, bool in_base64)
      : context_(context), in_base64_(in_base64) {}

  std::string whole(std::span<const Reply> replies) override {
    Json data = Json::array();
    for (const Reply& reply : replies) {
      data.push_back(
          {{"object", "embedding"},
           {"index", data.size()},
           {"embedding", in_base64_ ? Json(base64(reply.embedding)) : Json(reply.embedding)}});
    }
    const Json tokens = usage_of(replies, 1)["prompt_tokens"];
    return dump({{"object", "list"},
                 {"data", std::move(data)},
                 {"model", context_.model_name},
                 {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}});
  }

 private:
  const Context& context_;
  const bool in_base64_;
};

}  // namespace

Exchange read_embeddings(const Field& body, const Context& context) {
  const std::string format = body["encoding_format"].string_or("float");
  if (format != "float" && format != "base64")
    body["encoding_format"].refuse("should be float or base64");
  if (body["dimensions"]) body["dimensions"].refuse("is not supported");
  return {{.prompts = read_prompts(body["input"], context, false),
           .settings = {.pooling = context.pooling}},
          std::make_unique<EmbeddingsWriter>(context, format == "base64")};
}

}  // namespace gannet::protocols
