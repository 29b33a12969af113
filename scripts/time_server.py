"""Time many streams at once through a running server's /v1/completions, with default sampling.

Each stream has a random prompt of its own. The rate is of the tokens that come while every stream
is generating, so it stands beside that of `gannet bench -np`.
"""

import argparse
import json
import random
import statistics
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def stream(url: str, prompt: list[int], tokens: int) -> list[float]:
    """Returns when each part of the text came. That is a token, unless it is half a character."""
    body = {"prompt": prompt, "max_tokens": tokens, "ignore_eos": True, "stream": True}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{url}/v1/completions", json.dumps(body).encode(), headers)
    with OPENER.open(request) as events:
        return [time.monotonic() for line in events if b'"finish_reason":null' in line]


def rate(url: str, streams: int, prompt: int, tokens: int) -> float:
    prompts = [random.choices(range(256), k=prompt) for _ in range(streams)]
    with ThreadPoolExecutor(streams) as pool:
        times = list(pool.map(lambda own: stream(url, own, tokens), prompts))
    start, end = max(own[0] for own in times), min(own[-1] for own in times)
    if end <= start:
        raise SystemExit("a stream ended before the last began: ask for more tokens")
    return sum(start < moment <= end for own in times for moment in own) / (end - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="such as http://127.0.0.1:9931")
    parser.add_argument("streams", type=int, nargs="+")
    parser.add_argument("-p", type=int, default=256, help="tokens in each prompt")
    parser.add_argument("-n", type=int, default=128, help="tokens in each reply")
    parser.add_argument("-r", type=int, default=3, help="timed runs, after one that is not")
    options = parser.parse_args()
    print("| Streams | Tokens a second |\n|---:|---:|")
    for streams in options.streams:
        rates = [rate(options.url, streams, options.p, options.n) for _ in range(options.r + 1)]
        print(f"| {streams} | {statistics.median(rates[1:]):.0f} |", flush=True)


if __name__ == "__main__":
    main()
