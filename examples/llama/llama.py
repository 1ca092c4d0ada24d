"""Runs a Llama-family model on Cube, and streams its answer."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cube
import huggingface_hub.errors
import jinja2.sandbox
import numpy as np
import tokenizers
from checkpoint import Checkpoint

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SOURCE = Path(__file__).with_name("exports.cpp")


def show(progress: str) -> None:
    """Each line takes the place of the one before."""
    if sys.stderr.isatty():
        print(f"\r\033[K{progress}", end="", file=sys.stderr, flush=True)


class Llama:
    """A module holds one model at a time, and runs one batch of prompts on it."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: str | None = None,
        int4: bool = False,
        source: Path = SOURCE,
    ) -> None:
        show("Building the C++")
        self._module = cube.load(source)
        self._context = checkpoint.settings.get("max_position_embeddings", 2048)
        config, weights = checkpoint.config, checkpoint.weights
        width, hidden, vocabulary = config["width"], config["hidden"], config["vocabulary"]
        queries, keys = (config[heads] * config["head_size"] for heads in ("heads", "key_heads"))
        self._vocabulary = vocabulary
        is_tied = checkpoint.settings.get("tie_word_embeddings", False)
        self.device = self._module.start_model(
            device,
            config,
            checkpoint.frequencies,
            weights("model.embed_tokens", vocabulary, width),
            weights("model.norm", width),
            None if is_tied else weights("lm_head", vocabulary, width),
        )
        layers = checkpoint.settings["num_hidden_layers"]
        for i in range(layers):
            show(f"Loading layer {i + 1} of {layers}")
            layer = f"model.layers.{i}"
            parts = {"q": queries, "k": keys, "v": keys}.items()
            self._module.add_layer(
                weights(f"{layer}.input_layernorm", width),
                weights(f"{layer}.post_attention_layernorm", width),
                np.vstack([weights(f"{layer}.self_attn.{x}_proj", n, width) for x, n in parts]),
                weights(f"{layer}.self_attn.o_proj", width, queries),
                weights(f"{layer}.mlp.gate_proj", hidden, width),
                weights(f"{layer}.mlp.up_proj", hidden, width),
                weights(f"{layer}.mlp.down_proj", width, hidden),
                int4,
            )

    def start(self, prompts: Sequence[Sequence[int]], steps: int, **sampling: float) -> None:
        if not all(0 < len(prompt) <= self._context - steps for prompt in prompts):
            raise ValueError(
                f"a prompt needs a token, and with {steps} more it must fit in {self._context}"
            )
        show("Compiling the kernels")
        self._module.start_run(prompts, steps, sampling)
        self._logits, self._steps = np.empty((len(prompts), self._vocabulary), np.float32), steps
        show("")

    def prefill(self) -> Any:
        """Runs the prompts, and gives the logits after each."""
        self._module.prefill(self._logits)
        return self._logits

    def decode(self, steps: int) -> None:
        """After `prefill`: queues so many steps, which with those before are under `start`'s."""
        self._module.decode(steps)

    def generate(self) -> Iterator[list[int]]:
        """After `prefill`: the next token of each sequence, step by step."""
        for step in range(self._steps):
            tokens = self._module.latest_tokens()
            # A GPU works on the next step while the caller shows this one.
            self.decode(int(step + 1 < self._steps))
            yield tokens


def tokenizer_of(checkpoint: Checkpoint) -> Any:
    text = (checkpoint.folder / "tokenizer.json").read_text("utf-8-sig")
    return tokenizers.Tokenizer.from_str(text).compile()


def encode(checkpoint: Checkpoint, tokenizer: Any, text: str, as_chat: bool) -> list[int]:
    settings = checkpoint.json("tokenizer_config.json")
    path = checkpoint.folder / "chat_template.jinja"
    template = path.read_text("utf-8-sig") if path.exists() else settings.get("chat_template")
    if not (as_chat and template):
        return list(tokenizer.encode(text).ids)
    marks = {key: mark for key, mark in settings.items() if key.endswith("_token")}
    marks = {
        key: mark["content"] if isinstance(mark, dict) else mark for key, mark in marks.items()
    }
    jinja = jinja2.sandbox.SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    chat = jinja.from_string(template).render(
        messages=[{"role": "user", "content": text}], add_generation_prompt=True, **marks
    )
    return list(tokenizer.encode(chat, add_special_tokens=False).ids)


def answer(options: argparse.Namespace) -> None:
    checkpoint = Checkpoint(options.model)
    tokenizer = tokenizer_of(checkpoint)
    ends = (checkpoint.settings | checkpoint.json("generation_config.json")).get("eos_token_id")
    prompts = [encode(checkpoint, tokenizer, text, not options.raw) for text in options.prompts]
    model = Llama(checkpoint, options.device, options.int4)
    model.start(
        prompts,
        options.tokens,
        temperature=options.temperature,
        top_k=options.top_k,
        seed=options.seed,
    )
    began = time.perf_counter()
    model.prefill()
    prefilled = time.perf_counter()

    # The first answer streams, and the others follow it.
    stream = tokenizer.decode_stream(prompts[0], skip_special_tokens=True)
    answers: list[list[int]] = [[] for _ in prompts]
    going = set(range(len(prompts)))
    for tokens in model.generate():
        going -= {i for i in going if tokens[i] in np.atleast_1d(ends)}
        for i in going:
            answers[i].append(tokens[i])
        if not going:
            break
        if 0 in going:
            print(stream.step(tokens[0]) or "", end="", flush=True)
    ended = time.perf_counter()
    print("", *map(tokenizer.decode, answers[1:]), sep="\n\n")
    read, written = sum(map(len, prompts)), sum(map(len, answers))
    print(
        f"\nOn {model.device}: read {read} tokens at {read / (prefilled - began):.0f} a second,"
        f" and wrote {written} at {written / (ended - prefilled):.1f} a second",
        file=sys.stderr,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompts", nargs="*", default=["Why is the sky blue?"], help="several make a batch")
    add("--model", default=DEFAULT_MODEL, help="a name on Hugging Face, or a folder")
    add("--device", help="cuda or host; by default, a GPU if there is one")
    add("--int4", action="store_true", help="keep the layers' weights in 4 bits")
    add("--raw", action="store_true", help="continue the text, with no chat template")
    add("--tokens", type=int, default=200, help="the most to write")
    add("--temperature", type=float, default=0, help="with 0, take the likeliest token")
    add("--top-k", type=int, default=50, help="draw among so many of the likeliest tokens")
    add("--seed", type=int, default=0, help="of those draws")
    options = parser.parse_args()
    if min(options.tokens, options.top_k) < 1 or not options.temperature >= 0:
        parser.error("--tokens and --top-k must be positive, and --temperature not negative")
    try:
        answer(options)
    except (ValueError, OSError, cube.Error, huggingface_hub.errors.HfHubHTTPError) as error:
        show("")
        sys.exit(f"cannot run {options.model}: {error}")


if __name__ == "__main__":
    main()
