"""Times examples/llama with random weights, against a copy and against torch.compile."""

import argparse
import math
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import contests
import cube
import ml_dtypes
import torch
from torch import Tensor
from torch_llama import TorchLlama

sys.path.append(str(Path(__file__).parents[2] / "examples/llama"))
import llama
from checkpoint import Checkpoint

# Layers, width, hidden, heads, key heads, vocabulary, and whether the embeddings are the head.
SHAPES = {"1b": (16, 2048, 8192, 32, 8, 128256, 1), "8b": (32, 4096, 14336, 32, 8, 128256, 0)}
SETTINGS = (
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
    "tie_word_embeddings",
)
STEPS = 32
PROMPTS = 4


class RandomCheckpoint(Checkpoint):
    """Each tensor is the part of one pool of numbers that its name picks."""

    STARTS = 1 << 20

    def __init__(self, shape: tuple[int, ...], device: torch.device) -> None:
        self.settings = dict(zip(SETTINGS, shape, strict=True), max_position_embeddings=1 << 20)
        most = self.config["width"] * max(self.config["vocabulary"], self.config["hidden"])
        self._pool = torch.randn(most + self.STARTS, dtype=torch.bfloat16, device=device)
        self._pool *= self.config["width"] ** -0.5
        self._on_host = self._pool.cpu()

    def tensor(self, name: str, *shape: int) -> Tensor:
        return self._part(self._pool, name, shape).clone()

    def weights(self, name: str, *shape: int) -> Any:
        bits = self._part(self._on_host, name, shape).view(torch.int16)
        return bits.numpy().view(ml_dtypes.bfloat16)

    def _part(self, pool: Tensor, name: str, shape: tuple[int, ...]) -> Tensor:
        part = pool[zlib.crc32(name.encode()) % self.STARTS :][: math.prod(shape)].view(shape)
        return part + 1 if name.endswith("norm") else part


def microseconds(work: contests.Work, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / calls


def in_a_row(work: contests.Work) -> float:
    """A job that meets the power limit starts at the clock rate that the one before it left."""
    work()
    torch.cuda.synchronize()
    return sum(microseconds(work) for _ in range(PROMPTS)) / PROMPTS


def captured(work: contests.Work) -> contests.Work:
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: contests.Work = graph.replay
    return replay


class Models:
    def __init__(self, bench: contests.Contests, source: Path, shape: tuple[int, ...]) -> None:
        self._bench = bench
        self._checkpoint = RandomCheckpoint(shape, bench.device)
        self._ours = llama.Llama(self._checkpoint, "cuda", source=source)

    def decode(self, name: str, context: int) -> None:
        peer, prompt, positions = self._start(context, context + STEPS)
        token, _ = peer.forward(prompt, positions)
        at = positions[-1:] + 1
        step = captured(lambda: peer.forward(token, at))
        source = prompt.new_empty(peer.step_bytes // 2, dtype=torch.uint8)
        target = torch.empty_like(source)

        def ours() -> float:
            self._ours.start([prompt.tolist()], STEPS + 1)
            self._ours.prefill()
            return microseconds(lambda: self._ours.decode(STEPS)) / STEPS

        def each_step(work: contests.Work) -> Callable[[], float]:
            return lambda: microseconds(work, STEPS)

        copy = each_step(lambda: target.copy_(source))
        self._bench.run_whole(f"model/decode_{name}/limit", "device copy", ours, copy)
        self._bench.run_whole(f"model/decode_{name}/torch", "torch.compile", ours, each_step(step))

    def prefill(self, name: str, tokens: int) -> None:
        peer, prompt, positions = self._start(tokens, tokens)
        theirs = captured(lambda: peer.forward(prompt, positions))
        self._bench.run_whole(
            f"model/prefill/{name}/{tokens}",
            "torch.compile",
            lambda: in_a_row(self._ours.prefill),
            lambda: in_a_row(theirs),
        )

    def _start(self, tokens: int, room: int) -> tuple[TorchLlama, Tensor, Tensor]:
        """Checks that both give the same logits, within bf16's error."""
        peer = TorchLlama(self._checkpoint, self._checkpoint.tensor, room)
        positions = torch.arange(tokens, device=self._bench.device)
        prompt = torch.randint_like(positions, self._checkpoint.config["vocabulary"])
        self._ours.start([prompt.tolist()], 1)
        expected = peer.forward(prompt, positions)[1].float().cpu()
        error = (torch.from_numpy(self._ours.prefill()) - expected).norm() / expected.norm()
        if not error < 0.1:
            raise AssertionError(f"the logits differ from PyTorch's by {error:.1%}")
        return peer, prompt, positions


def source_of(options: argparse.Namespace) -> Path:
    if options.saved and not options.saved.exists():
        cube.load(llama.SOURCE).save(options.saved)
    return Path(options.saved or llama.SOURCE)


def main() -> None:
    parser = contests.parser(__doc__)
    parser.add_argument(
        "--shape",
        type=contests.shape,
        metavar="LAYERSxWIDTHxHIDDENxHEADSxKEY_HEADSxVOCABULARYxTIED",
    )
    parser.add_argument("--context", type=int, default=256, help="the tokens before decoding")
    parser.add_argument("--prefill", type=int, default=4096, help="the tokens of the long prompt")
    options = parser.parse_args()
    source = source_of(options)
    bench = contests.Contests(options)
    torch.manual_seed(1)
    for name, shape in ({"shape": options.shape} if options.shape else SHAPES).items():
        models = Models(bench, source, shape)
        models.decode(name, options.context)
    models.prefill(name, options.prefill)


if __name__ == "__main__":
    main()
