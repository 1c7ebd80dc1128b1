"""A language model decodes with a static KV cache that `strew.update_cache` writes.

    python examples/transformers_static_cache.py [new_tokens]

The first run downloads distilbert/distilgpt2 (350 MB).
"""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.cache_utils import Cache, StaticLayer

import strew

MODEL = "distilbert/distilgpt2"
PROMPTS = ["The order in which numbers are added", "A cache is"]
new_tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 40


class StrewLayer(StaticLayer):
    """One layer's keys and values, each `[batch, heads, positions, head size]`."""

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: object, **__: object
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Append to both in one call, which writes neither if the cache is full."""
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        strew.update_cache((self.keys, self.values), self.cumulative_length, (keys, values))
        self.cumulative_length.add_(keys.shape[-2])
        return self.keys, self.values


tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(MODEL)
prompts = tokenizer(PROMPTS, return_tensors="pt", padding=True)


def decode(**cache: object) -> torch.Tensor:
    """Return the prompts with their most likely continuations."""
    return model.generate(
        **prompts,
        **cache,
        max_new_tokens=new_tokens,
        do_sample=False,
        no_repeat_ngram_size=2,
        pad_token_id=tokenizer.pad_token_id,
    )


length = prompts.input_ids.shape[1] + new_tokens
cache = Cache(layers=[StrewLayer(length) for _ in range(model.config.num_hidden_layers)])
tokens = decode(cache=cache)
own_tokens = decode()

for text in tokenizer.batch_decode(tokens, skip_special_tokens=True):
    print(repr(text))
print("The same tokens as with the model's own cache:", torch.equal(tokens, own_tokens))
