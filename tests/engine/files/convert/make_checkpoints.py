"""Write tiny random checkpoints with transformers, each with the ids and logits that it gives."""

import json
import shutil
from pathlib import Path
from typing import Any

import peft
import safetensors.torch
import tokenizers
import torch
import transformers
from tokenizers import normalizers, pre_tokenizers, processors

DATA = Path(__file__).parent / "data"
TEXT = "The gannet's 2026 dives: it folds its wings at 12345 feet,\n  then strikes the sea. 鹅!"
LESSON = [TEXT[:-2], "the then there 123 123 123 20 20 20 its it's dives wings folds"]
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SIZES = {
    "vocab_size": 336,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
SPECIALS = ["<unk>", "<s>", "</s>"]
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def byte_level(digits: str) -> Any:
    result = tokenizers.Tokenizer(tokenizers.models.BPE())
    split = pre_tokenizers.Split(tokenizers.Regex(SPLIT.replace("DIGITS", digits)), "isolated")
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    result.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=290, special_tokens=SPECIALS, initial_alphabet=alphabet, show_progress=False
    )
    result.train_from_iterator(LESSON, trainer)
    result.add_tokens(["<think>"])
    return result


def sentence_piece() -> Any:
    trained = tokenizers.Tokenizer(tokenizers.models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    reserved = SPECIALS + [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=320, special_tokens=reserved, show_progress=False
    )
    trained.train_from_iterator([line.replace("\n", "") for line in LESSON], trainer)
    model = json.loads(trained.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    result = tokenizers.Tokenizer(
        tokenizers.models.BPE(model["vocab"], merges, unk_token="<unk>", byte_fallback=True)
    )
    result.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    result.add_special_tokens(SPECIALS)
    return result


def with_bos(tokenizer: Any) -> Any:
    template = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.post_processor = processors.Sequence([template])
    return tokenizer


def load(folder: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder)
    return model_class(config).from_pretrained(folder, dtype=torch.float32)


def model_class(config: Any) -> Any:
    if hasattr(config, "vision_config"):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def write_expected(folder: Path, model: Any, ids: list[int]) -> None:
    logits = model(torch.tensor([ids])).logits[0, -1].tolist()
    expected = {"text": TEXT, "ids": ids, "logits": [round(x, 5) for x in logits]}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


def write(
    name: str, tokenizer: Any, settings: dict[str, Any], dtype: Any, old_config: bool = False
) -> None:
    """`old_config` keeps `settings` as given, in the spelling of transformers 4."""
    folder = DATA / name
    torch.manual_seed(0)
    if "vision_config" in settings:
        settings = settings | {"text_config": SIZES | settings["text_config"]}
    else:
        settings = SIZES | settings
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(settings)))
    model = model_class(config).from_config(config)
    biases = [each for each in model.named_buffers() if "expert_bias" in each[0]]
    for key, weight in [*model.named_parameters(), *biases]:
        if "norm" in key:
            torch.nn.init.uniform_(weight, 0.5, 1.5)
        else:
            torch.nn.init.normal_(weight, std=weight.shape[-1] ** -0.5)
    model.to(dtype).save_pretrained(folder, max_shard_size="30KB" if name == "llama3" else "1MB")
    if old_config:
        (folder / "config.json").write_text(json.dumps(settings, indent=2) + "\n")
    wrapped = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>"
    )
    wrapped.chat_template = "{% for m in messages %}{{ m.content }}{% endfor %}"
    wrapped.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    write_expected(folder, load(folder), tokenizer.encode(TEXT).ids)


def write_adapter(base: str, **settings: Any) -> None:
    torch.manual_seed(0)
    model = peft.get_peft_model(load(DATA / base), peft.LoraConfig(r=2, lora_alpha=3, **settings))
    for key, weight in model.named_parameters():
        if "lora_" in key:
            torch.nn.init.normal_(weight, std=0.1)
    folder = DATA / f"{base}_lora"
    model.peft_config["default"].base_model_name_or_path = base
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()
    write_expected(folder, model, json.loads((DATA / base / "expected.json").read_text())["ids"])


def add_draft_head(folder: Path) -> None:
    """transformers writes none, so it is a copy of the last layer under the publishers' names."""
    path = folder / "model.safetensors"
    tensors = safetensors.torch.load_file(path)
    last = "model.language_model.layers.1."
    for key in [key for key in tensors if key.startswith(last)]:
        tensors[key.replace(last, "mtp.layers.0.")] = tensors[key].clone()
    tensors["mtp.fc.weight"] = torch.randn(32, 64).bfloat16()
    for norm in ["pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm"]:
        tensors[f"mtp.{norm}.weight"] = torch.rand(32).bfloat16()
    safetensors.torch.save_file(tensors, path, {"format": "pt"})


def write_newer_families() -> None:
    def add(name: str, **settings: Any) -> None:
        write(name, byte_level(r"\p{N}"), {"model_type": name} | settings, torch.bfloat16)

    add("mistral", sliding_window=5)
    add("mixtral", num_local_experts=3, intermediate_size=32, num_hidden_layers=1)
    yarn = {"rope_type": "yarn", "factor": 16.0, "original_max_position_embeddings": 16}
    sharpened = {"rope_theta": 1e3, "mscale": 1, "mscale_all_dim": 1, "llama_4_scaling_beta": 0.3}
    add("ministral3", head_dim=8, rope_parameters=yarn | sharpened)

    experts = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    add("qwen3_moe", **experts, mlp_only_layers=[0])
    sight = {"depth": 1, "num_heads": 1, "patch_size": 1, "hidden_size": 4}
    rope = {"rope_type": "default", "rope_theta": 1e3, "mrope_section": [2, 1, 1]}
    add("qwen2_vl", vision_config=sight | {"embed_dim": 4}, text_config={"rope_parameters": rope})
    sight |= {"intermediate_size": 4, "out_hidden_size": 4, "num_position_embeddings": 4}
    text = experts | {"rope_parameters": rope, "moe_intermediate_size": 64, "num_hidden_layers": 1}
    add("qwen3_vl_moe", vision_config=sight | {"deepstack_visual_indexes": []}, text_config=text)

    delta = {"linear_key_head_dim": 32, "linear_value_head_dim": 32, "head_dim": 32}
    delta |= {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "full_attention_interval": 2}
    delta |= {"num_attention_heads": 2, "num_key_value_heads": 1}
    shared = experts | {"shared_expert_intermediate_size": 32}
    add("qwen3_next", **delta, **shared)
    add("qwen3_5", vision_config=sight, text_config=delta | {"rope_parameters": rope})
    add_draft_head(DATA / "qwen3_5")
    add("qwen3_5_moe", vision_config=sight, text_config=delta | shared | {"rope_parameters": rope})

    kinds = ["conv", "full_attention"]
    add("lfm2_moe", **experts, num_dense_layers=1, layer_types=kinds, routed_scaling_factor=1.5)
    kinds.append("sliding_attention")
    small_heads = {"head_dim": 16, "pad_token_id": 0}
    add("lfm3", layer_types=kinds, num_hidden_layers=3, sliding_window=5, **small_heads)


def main() -> None:
    shutil.rmtree(DATA, ignore_errors=True)
    llama2 = {"model_type": "llama", "attention_bias": True, "mlp_bias": True}
    llama2_rope = {"rope_scaling": {"type": "linear", "factor": 2.0}}
    write("llama2", with_bos(sentence_piece()), llama2 | llama2_rope, torch.float16, True)

    llama3 = {"model_type": "llama", "tie_word_embeddings": True, "head_dim": 16}
    llama3_rope = {"rope_theta": 500.0, "rope_scaling": LLAMA3_ROPE}
    write("llama3", with_bos(byte_level(r"\p{N}{1,3}")), llama3 | llama3_rope, torch.bfloat16, True)

    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
    qwen2 = {"model_type": "qwen2", "rope_parameters": yarn | {"rope_theta": 1000.0}}
    write("qwen2", byte_level(r"\p{N}"), qwen2, torch.bfloat16)

    qwen3 = {"model_type": "qwen3", "head_dim": 16, "tie_word_embeddings": True}
    write("qwen3", byte_level(r"\p{N}"), qwen3, torch.bfloat16)
    narrow = {"hidden_size": 8, "num_hidden_layers": 1}
    write("narrow", byte_level(r"\p{N}"), qwen3 | narrow, torch.float32)

    smollm3 = {"model_type": "smollm3", "num_hidden_layers": 5, "pad_token_id": 0}
    write("smollm3", byte_level(r"\p{N}{1,3}"), smollm3, torch.bfloat16)

    lfm2 = {"model_type": "lfm2", "num_hidden_layers": 3, "full_attn_idxs": [1]}
    lfm2_width = {"block_ff_dim": 80, "block_multiple_of": 32}
    write("lfm2", with_bos(byte_level(r"\p{N}{1,3}")), lfm2 | lfm2_width, torch.bfloat16, True)

    write_newer_families()
    linears = ["q_proj", "k_proj", "o_proj", "up_proj", "down_proj"]
    write_adapter("llama2", target_modules=[*linears, "embed_tokens", "lm_head"])
    deltas = ["in_proj_qkv", "in_proj_z", "in_proj_a", "out_proj"]
    write_adapter("qwen3_5", target_modules=linears + deltas, use_rslora=True)


if __name__ == "__main__":
    main()
