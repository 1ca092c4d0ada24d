"""Writes llama_reference.json from transformers, which the tests then do not need."""

import itertools
import json
from pathlib import Path

import torch
import transformers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["Why is the sky blue?", "Traduis « bonjour » 🙂", "Count on: " + "1, 2, 3, 4, 5, 6, " * 2]

tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
exact, narrow = (
    transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype)
    for dtype in (torch.float32, torch.bfloat16)
)
torch.set_grad_enabled(False)
prompts = []
for text in TEXTS:
    chat = [{"role": "user", "content": text}]
    ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    logits, rounded = (model(**ids).logits[0, -1].float() for model in (exact, narrow))
    tokens = [*logits.topk(16).indices.tolist(), *range(0, len(logits), 1024)]
    steps = exact.generate(
        **ids, max_new_tokens=4, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    # Rounding could choose either of two tokens that are this close.
    best = [step[0].topk(2) for step in steps.logits]
    certain = itertools.takewhile(lambda two: two.values[0] - two.values[1] > 0.5, best)
    prompts.append(
        {
            "text": text,
            "ids": ids["input_ids"][0].tolist(),
            "tokens": tokens,
            "logits": [round(logit, 3) for logit in logits[tokens].tolist()],
            "bf16_error": round((logits - rounded)[tokens].abs().max().item(), 3),
            "next": [two.indices[0].item() for two in certain],
        }
    )
source = f"transformers {transformers.__version__}, in float32"
stored = {"model": MODEL, "source": source, "prompts": prompts}
Path(__file__).with_suffix(".json").write_text(json.dumps(stored) + "\n")
