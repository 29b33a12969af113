"""Print distributions.txt: what llama.cpp's samplers make of one row of logits.

Usage: pin_samplers.py PATH/TO/libllama.so

The first two lines are the logits and the history. Each other line is the settings that are on, in
the order of the default chain, then "=" and each token's probability.
"""

import ctypes
import math
import sys
from ctypes import c_bool, c_float, c_int32, c_int64, c_size_t, c_uint32, c_void_p

LOGITS = [1.9, -0.4, 2.6, 0.3, 2.2, -1.1, 1.2, 0.8, 2.4, -0.1, 1.5, 0.5]
HISTORY = [1, 3, 4, 5, 8, 2, 2, 6, 4, 5, 0, 1, 3, 4, 5]
CASES = [
    "temp 1",
    "temp 0.4",
    "temp 0",
    "top_k 3",
    "top_p 0.7",
    "min_p 0.2",
    "typical 0.5",
    "top_n_sigma 1",
    "xtc 1 0.12",
    "dynatemp 0.5 0.4 2",
    "penalties 64 1.8 0 0",
    "penalties 64 1 0.5 0.3",
    "penalties 4 1.3 0.2 0.4",
    "dry 0.8 1.75 2 -1",
    "dry 0.5 2 1 8",
    "top_k 8 top_p 0.85 min_p 0.05 temp 2",
    "penalties 64 1.3 0 0 top_k 4 typical 0.9 temp 0.8",
]


class Candidate(ctypes.Structure):
    _fields_ = (("token", c_int32), ("logit", c_float), ("probability", c_float))


class Candidates(ctypes.Structure):
    _fields_ = (
        ("items", ctypes.POINTER(Candidate)),
        ("size", c_size_t),
        ("selected", c_int64),
        ("sorted", c_bool),
    )


def make_stage(library: ctypes.CDLL, name: str, values: list[float]) -> c_void_p:
    reals, whole = [c_float(x) for x in values], [c_int32(int(x)) for x in values]
    keep_one = c_size_t(1)
    arguments: dict[str, list[object]] = {
        "top_k": [*whole],
        "top_p": [*reals, keep_one],
        "min_p": [*reals, keep_one],
        "typical": [*reals, keep_one],
        "xtc": [*reals, keep_one, c_uint32(1)],
        "penalties": [*whole[:1], *reals[1:]],
        "dry": [None, c_int32(1024), *reals[:2], *whole[2:], None, c_size_t(0)],
    }
    make = getattr(library, "llama_sampler_init_" + name.replace("dynatemp", "temp_ext"))
    make.restype = c_void_p
    return c_void_p(make(*arguments.get(name, reals)))


def distribution(library: ctypes.CDLL, case: str) -> list[float]:
    stages: list[tuple[str, list[float]]] = []
    for word in case.split():
        if word[0].isalpha():
            stages.append((word, []))
        else:
            stages[-1][1].append(float(word))
    items = (Candidate * len(LOGITS))(*(Candidate(i, x, 0) for i, x in enumerate(LOGITS)))
    candidates = Candidates(items, len(LOGITS), -1, False)
    for name, values in stages:
        stage = make_stage(library, name, values)
        for token in HISTORY:
            library.llama_sampler_accept(stage, token)
        library.llama_sampler_apply(stage, ctypes.byref(candidates))
    weights = {item.token: math.exp(item.logit) for item in candidates.items[: candidates.size]}
    return [weights.get(token, 0) / sum(weights.values()) for token in range(len(LOGITS))]


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    print(*LOGITS)
    print(*HISTORY)
    for case in CASES:
        print(case, "=", *(f"{p:.4g}" for p in distribution(library, case)))


if __name__ == "__main__":
    main()
