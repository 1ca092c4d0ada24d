"""examples/llama, against transformers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "examples/llama"))
llama = pytest.importorskip("llama")
REFERENCE = json.loads((HERE / "llama_reference.json").read_text())


def test_smollm2_gives_the_logits_and_tokens_of_transformers():
    checkpoint = llama.Checkpoint(REFERENCE["model"])
    tokenizer = llama.tokenizer_of(checkpoint)
    prompts = REFERENCE["prompts"]
    batch = [llama.encode(checkpoint, tokenizer, one["text"], as_chat=True) for one in prompts]
    assert batch == [one["ids"] for one in prompts]
    model = llama.Llama(checkpoint, "host")
    model.start(batch, 4)
    model.prefill()
    model.decode(3)  # The next prefill must forget these.
    for logits, one in zip(model.prefill(), prompts, strict=True):
        assert_allclose(logits[one["tokens"]], one["logits"], rtol=0, atol=2 * one["bf16_error"])
    for written, one in zip(np.transpose(list(model.generate())).tolist(), prompts, strict=True):
        assert written[: len(one["next"])] == one["next"]


def test_a_second_start_compiles_nothing():
    command = [sys.executable, llama.__file__, "--device=host", "--tokens=2"]
    logging = os.environ | {"CUBE_LOG": "1"}
    for _ in range(2):
        done = subprocess.run(command, env=logging, check=True, capture_output=True, text=True)
    assert done.stdout.strip() == "The sky"
    assert "loaded from the cache" in done.stderr
    assert "compiled in" not in done.stderr


@pytest.mark.parametrize("device", ["host", "cuda"])
def test_random_weights_agree_with_transformers(device, tmp_path, request):
    transformers, torch = map(pytest.importorskip, ["transformers", "torch"])
    if device == "cuda" and not Path("/dev/nvidiactl").exists():
        pytest.skip("there is no GPU")
    torch.manual_seed(1)
    scaling = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
    config = transformers.LlamaConfig(
        vocab_size=1000,
        hidden_size=256,
        intermediate_size=704,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.06,
        rope_scaling=scaling | {"low_freq_factor": 1.0, "high_freq_factor": 4.0},
    )
    theirs = transformers.LlamaForCausalLM(config).bfloat16().requires_grad_(False)
    theirs.save_pretrained(tmp_path)
    theirs = transformers.LlamaForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    saved = request.config.getoption("--saved")
    source = saved.with_name("llama.cube") if saved else llama.SOURCE
    if not source.exists():
        llama.cube.load(llama.SOURCE).save(source)
    model = llama.Llama(llama.Checkpoint(str(tmp_path)), device, source=source)
    # The first runs into a second page.
    prompts = [torch.randint(1000, [length]).tolist() for length in (61, 1, 130)]
    model.start(prompts, 6)
    logits, tokens = model.prefill(), np.transpose(list(model.generate())).tolist()
    for prompt, first, written in zip(prompts, logits, tokens, strict=True):
        rows = theirs(torch.tensor([prompt + written[:-1]])).logits[0, -6:].detach().numpy()
        assert_allclose(first, rows[0], rtol=0, atol=0.1)
        assert_allclose(rows[range(6), written], rows.max(1), rtol=0, atol=0.1)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"model_type": "gpt2"}, 'model_type is "gpt2"'),
        ({"attention_bias": True}, "attention_bias is true"),
        ({"rope_scaling": {"type": "yarn"}}, 'rope_type is "yarn"'),
    ],
)
def test_an_unsupported_model_is_named(settings, message, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(settings), "utf-8-sig")
    with pytest.raises(ValueError, match=message):
        llama.Checkpoint(str(tmp_path))


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="it is no folder"):
        llama.Checkpoint(str(tmp_path / "missing"))
