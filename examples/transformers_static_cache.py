"""A language model decodes with KV caches that strew writes: static, paged and quantised.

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
PAGE_SIZE = 4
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


class PagedLayer(StaticLayer):
    """The same as `[pages, page size, heads, head size]`, and in float8 if `is_quantized`.

    `slots` is `[batch, positions]`, with -1 for padding, which is not stored.
    """

    def __init__(self, slots: torch.Tensor, *, is_quantized: bool) -> None:
        super().__init__(slots.shape[1])
        self.slots, self.is_quantized = slots, is_quantized
        self.scales: tuple[torch.Tensor, ...] | None = None

    def lazy_initialization(self, keys: torch.Tensor, values: torch.Tensor) -> None:
        """Make the pages, and give each head a scale that leaves room above the prompt's values."""
        dtype = torch.float8_e4m3fn if self.is_quantized else keys.dtype
        shape = (int(self.slots.max()) // PAGE_SIZE + 1, PAGE_SIZE, keys.shape[1], keys.shape[3])
        self.keys, self.values = torch.zeros((2, *shape), dtype=dtype)
        if self.is_quantized:
            peaks = (new.abs().amax((0, 2, 3))[:, None] for new in (keys, values))
            self.scales = tuple(4 * peak / torch.finfo(dtype).max for peak in peaks)
        self.is_initialized = True

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: object, **__: object
    ) -> tuple[torch.Tensor, ...]:
        """Write the new tokens to their slots, and read each sequence back in order."""
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        caches, tokens = (self.keys, self.values), (keys.transpose(1, 2), values.transpose(1, 2))
        slots = self.slots.narrow(1, int(self.cumulative_length), keys.shape[-2])
        strew.update_paged_cache(caches, slots, tokens, scale=self.scales, negative="drop")
        self.cumulative_length.add_(keys.shape[-2])
        return tuple(
            strew.read_paged_cache(cache, self.slots, scale=scale, negative="drop").transpose(1, 2)
            for cache, scale in zip(caches, self.scales or (None, None), strict=True)
        )


def assign_slots(is_token: torch.Tensor) -> torch.Tensor:
    """Give each sequence its own pages, in a seeded order, and return each position's slot."""
    batch, pages = len(is_token), -(-is_token.shape[1] // PAGE_SIZE)
    table = torch.randperm(batch * pages, generator=torch.Generator().manual_seed(0))
    places = (is_token.cumsum(1) - 1).clamp(min=0)
    slots = table.view(batch, pages).gather(1, places // PAGE_SIZE) * PAGE_SIZE + places % PAGE_SIZE
    return slots.where(is_token.bool(), -1)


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
layers = range(model.config.num_hidden_layers)
slots = assign_slots(torch.nn.functional.pad(prompts.attention_mask, (0, new_tokens), value=1))
paged, quantized = (
    Cache(layers=[PagedLayer(slots, is_quantized=is_quantized) for _ in layers])
    for is_quantized in (False, True)
)
tokens = decode(cache=Cache(layers=[StrewLayer(length) for _ in layers]))
paged_tokens, quantized_tokens = decode(cache=paged), decode(cache=quantized)
own_tokens = decode()

for text in tokenizer.batch_decode(tokens, skip_special_tokens=True):
    print(repr(text))
print("The same tokens as with the model's own cache:", torch.equal(tokens, own_tokens))
print("And from the paged cache:", torch.equal(paged_tokens, own_tokens))
print("From the float8 cache, which takes a quarter of the memory:")
for text in tokenizer.batch_decode(quantized_tokens, skip_special_tokens=True):
    print(repr(text))
