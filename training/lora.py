"""Fits a LoRA adapter to texts, and saves it in PEFT's format."""

import random
import shutil
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

from groundcall.engine.adapters import Adapter, adapter_of
from groundcall.engine.manifest import BaseModel, download, load_manifest
from groundcall.training import loop
from groundcall.training.data import TrainingText
from groundcall.training.quantised import quantise_frozen

IGNORED = -100
RANK, SCALE = 16, 2
BATCH_TOKENS = 560
# Gradients stop below the adapted layers, which saves a sixth of the time.
ADAPTED_SHARE = 0.7
Tokens = list[tuple[int, int]]  # Each token with its label.


class Tuning:
    """The generator under an adapter that is being trained: a new one, or the one in `start`."""

    def __init__(self, start: Path | None = None) -> None:
        torch.manual_seed(0)
        base = load_manifest().generator
        self.tokenizer = Tokenizer.from_file(str(download(base) / "tokenizer.json"))
        # The fused attention kernel's backward pass is several times slower on a CPU.
        attention = "eager" if loop.device() == "cpu" else "sdpa"
        self.model = AutoModelForCausalLM.from_pretrained(
            download(base), dtype=loop.fast_dtype(), attn_implementation=attention
        )
        layers = self.model.config.num_hidden_layers
        linear = self.model.model.layers[0].named_modules()
        config = LoraConfig(
            task_type="CAUSAL_LM",
            r=RANK,
            lora_alpha=SCALE * RANK,
            target_modules=sorted(
                {name.rpartition(".")[2] for name, part in linear if type(part) is torch.nn.Linear}
            ),
            layers_to_transform=list(range(round(layers * (1 - ADAPTED_SHARE)), layers)),
        )
        self.adapted = adapt(self.model, base, config)
        if start:
            set_peft_model_state_dict(self.adapted, load_file(start / "adapter_model.safetensors"))
        if loop.device() == "cpu":
            speed_up(self.model)

    def tokenize(self, pieces: TrainingText) -> Tokens:
        return [
            (token, token if learned else IGNORED)
            for text, learned in pieces
            for token in self.tokenizer.encode(text).ids
        ]

    def losses(self, batch: list[Tokens]) -> Any:
        """For each row, that of each learned token, and 0 elsewhere."""
        width = max(map(len, batch))  # Padding follows the text, so causal attention needs no mask.
        padded = torch.tensor(
            [row + [(0, IGNORED)] * (width - len(row)) for row in batch], device=loop.device()
        )
        is_learned = padded[:, 1:, 1] != IGNORED
        head, labels = self.model.get_input_embeddings().weight, padded[:, 1:, 1][is_learned]
        with loop.autocast():
            hidden = self.model.model(padded[:, :-1, 0], use_cache=False).last_hidden_state
            logits = hidden[is_learned] @ head.T
        each = torch.nn.functional.cross_entropy(
            logits.float() / self.model.config.logits_scaling, labels, reduction="none"
        )
        return each.new_zeros(is_learned.shape).masked_scatter(is_learned, each)

    def tensors(self) -> dict[str, Any]:
        return dict(get_peft_model_state_dict(self.adapted, save_embedding_layers=False))

    def adapter(self) -> Adapter:
        """As it now stands, for the engine."""
        return adapter_of({name: one.float().cpu().numpy() for name, one in self.tensors().items()}, SCALE)


def train_adapter(
    texts: list[TrainingText],
    checkpoint: Path,
    output: Path,
    batch_tokens: int = BATCH_TOKENS,
    rate: float = 7e-4,
    start: Path | None = None,
) -> None:
    tuning = Tuning(start)
    batches = make_batches(list(map(tuning.tokenize, texts)), batch_tokens)
    print(f"{len(texts)} texts, {sum(len(row) for batch in batches for row in batch)} tokens", flush=True)

    def loss_of(batch: list[Tokens]) -> Any:
        return tuning.losses(batch).sum() / sum(label != IGNORED for row in batch for _, label in row)

    loop.train(tuning.adapted, batches, loss_of, rate, checkpoint)
    save(tuning.adapted, output)


def adapt(model: Any, base: BaseModel, config: Any) -> Any:
    adapted = get_peft_model(model, config).to(loop.device())
    saved = adapted.peft_config["default"]
    saved.base_model_name_or_path, saved.revision = base.name, base.revision
    for module in adapted.modules():  # Autocast does this better than PEFT's own copies.
        module.cast_input_dtype_enabled = False
    return adapted


def speed_up(model: Any) -> None:
    """For a CPU. Each of the two steps saves a third to a half of the time."""
    if loop.fast_dtype() == torch.float32 and torch.cpu._is_vnni_supported():
        quantise_frozen(model)
    if shutil.which("g++"):
        for layer in model.model.layers:
            layer.compile(dynamic=True)


def save(adapted: Any, folder: Path) -> None:
    adapted.peft_config["default"].save_pretrained(folder)
    tensors = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    save_file({name: tensor.half() for name, tensor in tensors.items()}, folder / "adapter_model.safetensors")


def make_batches(rows: list[Tokens], batch_tokens: int) -> list[list[Tokens]]:
    """Rows of like length together, in a seeded order."""
    rng = random.Random(0)
    rng.shuffle(rows)
    batches: list[list[Tokens]] = [[]]
    for row in sorted(rows, key=len):
        if batches[-1] and (len(batches[-1]) + 0.5) * len(row) > batch_tokens:
            batches.append([])
        batches[-1].append(row)
    rng.shuffle(batches)
    return batches
