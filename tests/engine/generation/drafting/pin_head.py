"""Print head_drafts.txt: the drafts of the tests' tiny draft (MTP) heads, worked out in numpy.

Usage: pin_head.py build/tests/test_drafting

It needs numpy and gguf. It follows the models' formulas and none of gannet's code, in f64, and keeps
no cache: each draft runs the model and the head over the whole text again.

Each line is a round: the model's name; how many of the round's drafts are then accepted; the token
before them; and for each draft, the token and then the logits of tokens 0 to 3.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Array = Any
PROMPT = list(b"A gannet folds its wings")
DRAFTS = 3
ROUNDS = [(ord(","), 3), (ord("a"), 0), (ord("n"), 1), (ord("d"), 2), (ord("!"), 0)]


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def silu(x: Array) -> Array:
    return x * sigmoid(x)


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attend(q: Array, k: Array, v: Array) -> Array:
    """Causal attention. Each is [token, head, value], with as many heads."""
    scores = np.einsum("thd,shd->hts", q, k) / np.sqrt(q.shape[-1])
    scores += np.triu(np.full(scores.shape[1:], -np.inf), 1)
    return np.einsum("hts,shd->thd", softmax(scores), v).reshape(len(q), -1)


class Model:
    def __init__(self, path: Path) -> None:
        file = gguf.GGUFReader(path)
        self.family = file.fields["general.architecture"].contents()
        self.keys = {n.removeprefix(f"{self.family}."): f for n, f in file.fields.items()}
        self.tensors = {t.name.removesuffix(".weight"): np.float64(t.data) for t in file.tensors}
        self.layers = self.key("block_count") - self.key("nextn_predict_layers")
        self.epsilon = self.key("attention.layer_norm_rms_epsilon")

    def key(self, name: str) -> Any:
        return self.keys[name].contents()

    def block(self, layer: int) -> dict[str, Array]:
        prefix = f"blk.{layer}."
        return {n.removeprefix(prefix): t for n, t in self.tensors.items() if n.startswith(prefix)}

    def norm(self, x: Array, weight: Array) -> Array:
        return weight * x / np.sqrt((x * x).mean(-1, keepdims=True) + self.epsilon)

    def rope(self, x: Array, adjacent: bool) -> Array:
        turned = self.key("rope.dimension_count")
        pairs = np.arange(turned // 2)
        speeds = self.key("rope.freq_base") ** (-2 * pairs / turned)
        angles = np.arange(len(x))[:, None, None] * speeds
        a, b = (2 * pairs, 2 * pairs + 1) if adjacent else (pairs, pairs + turned // 2)
        result = x.copy()
        result[..., a] = x[..., a] * np.cos(angles) - x[..., b] * np.sin(angles)
        result[..., b] = x[..., a] * np.sin(angles) + x[..., b] * np.cos(angles)
        return result

    def gated_attention(self, u: Array, w: dict[str, Array]) -> Array:
        size = self.key("attention.key_length")
        q, gate = np.split((u @ w["attn_q"].T).reshape(len(u), -1, 2 * size), 2, -1)
        k, v = ((u @ w[name].T).reshape(len(u), -1, size) for name in ("attn_k", "attn_v"))
        q = self.rope(self.norm(q, w["attn_q_norm"]), adjacent=False)
        k = self.rope(self.norm(k, w["attn_k_norm"]), adjacent=False)
        group = q.shape[1] // k.shape[1]
        mixed = attend(q, k.repeat(group, 1), v.repeat(group, 1))
        return (mixed * sigmoid(gate).reshape(len(u), -1)) @ w["attn_output"].T

    def latent_attention(self, u: Array, w: dict[str, Array]) -> Array:
        heads, rank = self.key("attention.head_count"), self.key("attention.kv_lora_rank")
        q = self.norm(u @ w["attn_q_a"].T, w["attn_q_a_norm"]) @ w["attn_q_b"].T
        plain, rotary = np.split(
            q.reshape(len(u), heads, -1), [-self.key("rope.dimension_count")], -1
        )
        latent, shared = np.split(u @ w["attn_kv_a_mqa"].T, [rank], -1)
        latent = self.norm(latent, w["attn_kv_a_norm"])
        shared = self.rope(shared[:, None], adjacent=True).repeat(heads, 1)
        q = np.concatenate([plain, self.rope(rotary, adjacent=True)], -1)
        k = np.concatenate([np.einsum("hcd,tc->thd", w["attn_k_b"], latent), shared], -1)
        return attend(q, k, np.einsum("hdc,tc->thd", w["attn_v_b"], latent)) @ w["attn_output"].T

    def delta_net(self, u: Array, w: dict[str, Array]) -> Array:
        size, key_heads = self.key("ssm.state_size"), self.key("ssm.group_count")
        taps = w["ssm_conv1d"].T
        past = np.pad(u @ w["attn_qkv"].T, ((len(taps) - 1, 0), (0, 0)))
        y = silu(sum(tap * past[j : j + len(u)] for j, tap in enumerate(taps)))
        q, k, v = np.split(y.reshape(len(u), -1, size), [key_heads, 2 * key_heads], 1)
        q, k = (x / np.sqrt((x * x).sum(-1, keepdims=True) + self.epsilon) for x in (q, k))
        beta = sigmoid(u @ w["ssm_beta"].T)
        decay = np.exp(w["ssm_a"] * np.logaddexp(0, u @ w["ssm_alpha"].T + w["ssm_dt.bias"]))
        out = np.zeros_like(v)
        for h in range(v.shape[1]):
            m = np.zeros((size, size))
            for t in range(len(u)):
                m *= decay[t, h]
                key = k[t, h % key_heads]
                m += np.outer(key, beta[t, h] * (v[t, h] - m.T @ key))
                out[t, h] = m.T @ q[t, h % key_heads] / np.sqrt(size)
        gated = self.norm(out, w["ssm_norm"]).reshape(len(u), -1) * silu(u @ w["attn_gate"].T)
        return gated @ w["ssm_out"].T

    def feed_forward(self, u: Array, w: dict[str, Array]) -> Array:
        def dense(end: str) -> Array:
            hidden = silu(u @ w["ffn_gate" + end].T) * (u @ w["ffn_up" + end].T)
            return hidden @ w["ffn_down" + end].T

        if "ffn_gate_inp" not in w:
            return dense("")
        if self.family == "deepseek2":
            chances, shared = sigmoid(u @ w["ffn_gate_inp"].T), dense("_shexp")
            ranks, scale = chances + w["exp_probs_b.bias"], self.key("expert_weights_scale")
            gates, ups = w["ffn_gate_exps"], w["ffn_up_exps"]
        else:
            ranks = chances = softmax(u @ w["ffn_gate_inp"].T)
            shared, scale = sigmoid(u @ w["ffn_gate_inp_shexp"])[:, None] * dense("_shexp"), 1
            gates, ups = np.split(w["ffn_gate_up_exps"], 2, 1)
        picked = ranks >= np.sort(ranks)[:, [-self.key("expert_used_count")]]
        weights = scale * chances * picked / (chances * picked).sum(-1, keepdims=True)
        hidden = silu(np.einsum("xfe,te->txf", gates, u)) * np.einsum("xfe,te->txf", ups, u)
        return shared + np.einsum("tx,xef,txf->te", weights, w["ffn_down_exps"], hidden)

    def layer(self, x: Array, w: dict[str, Array]) -> Array:
        mixer = self.latent_attention if self.family == "deepseek2" else self.gated_attention
        x = x + (self.delta_net if "ssm_a" in w else mixer)(self.norm(x, w["attn_norm"]), w)
        weight = w["ffn_norm" if self.family == "deepseek2" else "post_attention_norm"]
        return x + self.feed_forward(self.norm(x, weight), w)

    def hidden_states(self, text: list[int]) -> Array:
        x = self.tensors["token_embd"][text]
        for layer in range(self.layers):
            x = self.layer(x, self.block(layer))
        return self.norm(x, self.tensors["output_norm"])

    def head(self, text: list[int], states: Array) -> tuple[Array, Array]:
        """The last position's state and logits. `states` has the one before each position."""
        w, own = self.block(self.layers), self.tensors
        embedded = w.get("nextn.embed_tokens", own["token_embd"])[text]
        both = [self.norm(embedded, w["nextn.enorm"]), self.norm(states, w["nextn.hnorm"])]
        x = self.layer(np.concatenate(both, -1) @ w["nextn.eh_proj"].T, w)[-1]
        g = self.norm(x, w.get("nextn.shared_head_norm", own["output_norm"]))
        return g, w.get("nextn.shared_head_head", own.get("output", own["token_embd"])) @ g

    def drafts(self, text: list[int]) -> list[tuple[int, Array]]:
        states = np.pad(self.hidden_states(text[:-1]), ((1, 0), (0, 0)))
        made = []
        for _ in range(DRAFTS):
            g, logits = self.head(text, states)
            made.append((int(logits.argmax()), logits))
            text, states = [*text, made[-1][0]], np.vstack([states, g])
        return made


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The test fails while its values are stale, and writes its models all the same.
        environment = os.environ | {"GANNET_KEEP_MODELS": folder}
        command = [sys.argv[1], "--gtest_filter=*DraftsAsNumpyDoes*"]
        subprocess.run(command, env=environment, check=False, capture_output=True)
        for path in sorted(Path(folder).glob("*.gguf")):
            model, text = Model(path), list(PROMPT)
            for chosen, accepted in ROUNDS:
                text.append(chosen)
                drafts = model.drafts(text)
                cells = (f"{t} " + " ".join(f"{x:.5f}" for x in row[:4]) for t, row in drafts)
                print(path.stem, accepted, chosen, *cells)
                text += [token for token, _ in drafts[:accepted]]


if __name__ == "__main__":
    main()
