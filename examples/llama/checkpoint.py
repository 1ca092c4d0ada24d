"""The files of a Llama-family model, from Hugging Face or a folder."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import huggingface_hub
import ml_dtypes
import numpy as np
import safetensors


class UnsupportedModel(ValueError):
    pass


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.folder = Path(name) if Path(name).is_dir() else _download(name, ["*.json", "*.jinja"])
        self.settings = self.json("config.json")
        self._require_supported()
        if not Path(name).is_dir():
            _download(name, ["model*.safetensors"])
        files = [
            safetensors.safe_open(path, "np") for path in self.folder.glob("model*.safetensors")
        ]
        self.file_of = {key: file for file in files for key in file.offset_keys()}

    def json(self, name: str) -> dict[str, Any]:
        """It is empty if there is no such file."""
        path = self.folder / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def weights(self, name: str, *shape: int) -> Any:
        key = f"{name}.weight"
        if key not in self.file_of:
            raise UnsupportedModel(f"the safetensors files in {self.folder} have no {key}")
        tensor = self.file_of[key].get_tensor(key)
        if tensor.shape != shape:
            raise UnsupportedModel(f"{key} is {tensor.shape}, and config.json makes it {shape}")
        return tensor.astype(ml_dtypes.bfloat16, copy=False)

    @property
    def config(self) -> dict[str, Any]:
        """The fields of the C++ `Config`."""
        given = self.settings
        width, heads = given["hidden_size"], given["num_attention_heads"]
        return {
            "width": width,
            "hidden": given["intermediate_size"],
            "heads": heads,
            "key_heads": given.get("num_key_value_heads") or heads,
            "head_size": given.get("head_dim") or width // heads,
            "vocabulary": given["vocab_size"],
            "epsilon": given.get("rms_norm_eps", 1e-6),
        }

    @property
    def frequencies(self) -> list[float]:
        rope, size = self._rope, self.config["head_size"]
        plain = float(rope["rope_theta"]) ** (-np.arange(0, size, 2) / size)
        kept = 1.0 * (rope["rope_type"] == "default")
        if rope["rope_type"] == "llama3":
            # Only the pairs that turn seldom within the original context are slowed.
            turns = rope["original_max_position_embeddings"] * plain / (2 * math.pi)
            kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        return list(map(float, plain * (kept + (1 - kept) / rope.get("factor", 1))))

    @property
    def _rope(self) -> dict[str, Any]:
        given = self.settings.get("rope_parameters") or self.settings.get("rope_scaling") or {}
        theta = self.settings.get("rope_theta", 10_000)
        return {"rope_theta": theta, "rope_type": given.get("type", "default"), **given}

    def _require_supported(self) -> None:
        if not self.settings:
            raise UnsupportedModel(f"{self.folder} has no config.json")
        known: dict[str, list[object]] = {
            "model_type": ["llama", "mistral"],
            "hidden_act": ["silu"],
            "attention_bias": [False],
            "mlp_bias": [False],
            "sliding_window": [None],
            "quantization_config": [None],
            "rope_type": ["default", "linear", "llama3"],
        }
        for key, values in known.items():
            value = (self.settings | self._rope).get(key, values[0])
            if value not in values:
                choices = " or ".join(map(json.dumps, values))
                raise UnsupportedModel(f"its {key} is {json.dumps(value)}, and this runs {choices}")
        if (size := self.config["head_size"]) not in range(8, 257, 8):
            raise UnsupportedModel(f"its heads have {size} numbers, not a multiple of 8 up to 256")


def _download(name: str, patterns: list[str]) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except huggingface_hub.errors.HFValidationError:
        raise FileNotFoundError("it is no folder, and no name that Hugging Face allows") from None
