"""A Hugging Face model as a reader. No other module imports torch or transformers."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from inspect import signature
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
import transformers

from mulligan.core.errors import MulliganError, describe
from mulligan.core.jsontext import digest
from mulligan.core.wording import shorten
from mulligan.diagnose.probe.states import HiddenStates

_TOKENS_AT_ONCE = 512
_ADVICE = (
    "Give the name or folder of a decoder-only transformer with safetensors weights. "
    "A model that needs code of its own is not run."
)


class HuggingFaceReader:
    def __init__(self, model: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._name = model
        config = self._load(transformers.AutoConfig)
        self._tokenizer = self._load(transformers.AutoTokenizer)
        # Some models expect a mark at the start of every text.
        bos = self._tokenizer.bos_token_id
        self._start = [bos] if self._tokenizer.encode("a")[:1] == [bos] else []
        self.identity = self._identity()
        longest = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.window = int(longest or self._tokenizer.model_max_length) - len(self._start)
        self._device = _device()
        self._read: list[int] = []
        self._past: Any = None

    def count(self, piece: str) -> int:
        return len(self.tokens(piece))

    def tokens(self, piece: str) -> list[int]:
        # A log may quote the model's own special tokens. They stay text.
        return list(
            self._tokenizer.encode(piece, add_special_tokens=False, split_special_tokens=True)
        )

    def read(self, text: Sequence[str], wanted: Sequence[int]) -> Iterator[HiddenStates]:
        parts = [self._start, *map(self.tokens, text)]
        ends = list(accumulate(map(len, parts)))
        tokens = [token for part in parts for token in part]
        # The positions that predict a call's tokens. The one after them is its last token.
        spans = [range(ends[piece] - 1, ends[piece + 1] - 1) for piece in wanted]
        predicting = {position for span in spans for position in span}
        scores: dict[int, float] = {}
        for start in range(self._rewind(tokens[: spans[0].start]), len(tokens), _TOKENS_AT_ONCE):
            chunk = range(start, min(start + _TOKENS_AT_ONCE, len(tokens)))
            asked = [position for position in chunk if position in predicting]
            output = self._forward(tokens[start : chunk.stop], [each - start for each in asked])
            for position, logits in zip(asked, output.logits[0], strict=True):
                scores[position] = float(logits.float().log_softmax(-1)[tokens[position + 1]])
            for span in (span for span in spans if span.stop in chunk):
                states = torch.stack([each[0, span.stop - start] for each in output.hidden_states])
                mean = sum(scores[position] for position in span) / len(span)
                yield HiddenStates(states.float().cpu().numpy(), mean)

    @cached_property
    def model(self) -> Any:
        """Loaded only once a call is not in the cache."""
        # Few CPUs are fast in half precision.
        dtype = torch.float32 if self._device == "cpu" else "auto"
        model = self._load(transformers.AutoModelForCausalLM, dtype=dtype, use_safetensors=True)
        return model.to(self._device).eval()

    def _rewind(self, tokens: list[int]) -> int:
        """Keep what has been read of `tokens`, and say how much that is."""
        pairs = zip(self._read, tokens, strict=False)
        shared = next((at for at, (a, b) in enumerate(pairs) if a != b), None)
        if shared is None:
            shared = min(len(self._read), len(tokens))
        if not shared:
            self._past = transformers.DynamicCache()
        elif shared < len(self._read):
            self._past.crop(shared - len(self._read))
        del self._read[shared:]
        return shared

    def _forward(self, tokens: list[int], logits_at: list[int]) -> Any:
        model = self.model
        # Later versions of the library have another name for it.
        past = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
        with torch.inference_mode():
            output = model(
                input_ids=torch.tensor([tokens], device=self._device),
                use_cache=True,
                output_hidden_states=True,
                logits_to_keep=torch.tensor(logits_at, dtype=torch.long, device=self._device),
                **{past: self._past},
            )
        self._read += tokens
        if self._past.get_seq_length() != len(self._read):
            problem = "this kind of model cannot go on from what it has read."
            raise MulliganError(problem, where=self._name, advice=_ADVICE)
        return output

    def _identity(self) -> str:
        if (folder := Path(self._name)).is_dir():
            return digest([_sample(file) for file in sorted(folder.glob("*.safetensors"))])
        # The hub's cache names the folder after the commit.
        config = transformers.utils.cached_file(self._name, "config.json")
        return f"{self._name}@{Path(config).parent.name}"

    def _load(self, kind: Any, **options: Any) -> Any:
        try:
            return kind.from_pretrained(self._name, trust_remote_code=False, **options)
        except Exception as error:  # The library has no error type of its own.
            problem = f"the model cannot be loaded: {shorten(describe(error), 240)}"
            raise MulliganError(problem, where=self._name, advice=_ADVICE) from None


def _sample(weights: Path) -> str:
    """Bytes from all over a file of weights: training changes them, and copying does not."""
    size, found = weights.stat().st_size, b""
    with weights.open("rb") as file:
        for offset in range(0, size, max(size // 4096, 1)):
            file.seek(offset)
            found += file.read(16)
    return found.hex()


def _device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
