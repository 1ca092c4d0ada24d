"""Times examples/llama on the host, against llama.cpp with the same weights in 16 bits."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import contests
import gguf
import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "examples/llama"))
import llama
from checkpoint import Checkpoint

STEPS = 32


def write_gguf(checkpoint: Checkpoint, path: Path) -> None:
    """For timing alone: it has no tokenizer, and llama.cpp pairs a head's numbers otherwise."""
    config, layers = checkpoint.config, checkpoint.settings["num_hidden_layers"]
    file = gguf.GGUFWriter(path, "llama")
    file.add_block_count(layers)
    file.add_context_length(checkpoint.settings["max_position_embeddings"])
    file.add_embedding_length(config["width"])
    file.add_feed_forward_length(config["hidden"])
    file.add_head_count(config["heads"])
    file.add_head_count_kv(config["key_heads"])
    file.add_key_length(config["head_size"])
    file.add_value_length(config["head_size"])
    file.add_layer_norm_rms_eps(config["epsilon"])
    file.add_vocab_size(config["vocabulary"])
    file.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for key, part in checkpoint.file_of.items():
        tensor = part.get_tensor(key)
        dtype = np.float16 if tensor.ndim == 2 else np.float32
        file.add_tensor(names.get_name(key, [".weight"]), tensor.astype(dtype))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def main() -> None:
    parser = contests.parser(__doc__)
    parser.set_defaults(device="cpu", rounds=5)
    parser.add_argument("--model", default=llama.DEFAULT_MODEL)
    parser.add_argument("--context", type=int, default=256, help="the tokens before decoding")
    parser.add_argument("--peer", default="llama-bench", help="llama.cpp's benchmark")
    options = parser.parse_args()
    threads = os.environ.setdefault("CUBE_HOST_THREADS", str(len(os.sched_getaffinity(0))))
    checkpoint = Checkpoint(options.model)
    model = llama.Llama(checkpoint, "host")

    def ours() -> float:
        model.start([list(range(options.context))], STEPS + 1)
        model.prefill()
        start = time.perf_counter()
        model.decode(STEPS)
        return (time.perf_counter() - start) * 1e6 / STEPS

    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        write_gguf(checkpoint, Path(file.name))
        command = [options.peer, "-m", file.name, "-t", threads, "-d", str(options.context)]
        command += ["-p", "0", "-n", str(STEPS), "-r", "1", "-o", "json"]

        def theirs() -> float:
            report = subprocess.run(command, check=True, capture_output=True).stdout
            return float(json.loads(report)[0]["avg_ns"]) / 1000 / STEPS

        contests.Contests(options).run_whole("model/host/decode", "llama.cpp", ours, theirs)


if __name__ == "__main__":
    main()
