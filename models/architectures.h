// Each of these builds a whole model.
#pragma once

#include "models/decoder.h"

namespace gannet {

void build_llama(Decoder& model);
void build_mistral3(Decoder& model);
void build_smollm3(Decoder& model);
void build_qwen2(Decoder& model);
void build_qwen3(Decoder& model);
void build_qwen35(Decoder& model);
void build_qwen3next(Decoder& model);
void build_lfm2(Decoder& model);
void build_lfm3(Decoder& model);
void build_gemma3(Decoder& model);
void build_gemma4(Decoder& model);
void build_deepseek2(Decoder& model);
void build_gpt_oss(Decoder& model);

}  // namespace gannet
