"""The stages for tool calls: supervised tuning, then GRPO, whose result is kept only if it is better."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from groundcall.engine.backends import Backend
from groundcall.engine.backends.local import LocalBackend
from groundcall.generator.tools.calling import Caller
from groundcall.training import grpo, lora, tool_texts
from groundcall.training.data import share_of
from groundcall.training.reward import reward
from groundcall.training.tool_rows import Row, own_rows

BATCH_TOKENS = 1000
RATES = (7e-4, 4.5e-4)  # One for each pass. Each varies the rows anew.
SUPERVISED, REINFORCED = "tools-supervised", "tools-grpo"


def train(public: Path, work: Path, output: Path, budget: float) -> None:
    for seed, rate in enumerate(RATES):
        texts = share_of(tool_texts.make_texts(public, seed), budget)
        start = work / SUPERVISED if seed else None
        lora.train_adapter(
            texts, work / f"tools{seed}.checkpoint", work / SUPERVISED, BATCH_TOKENS, rate, start
        )
    shutil.copytree(work / SUPERVISED, output, dirs_exist_ok=True)


def reinforce(work: Path, output: Path, budget: float) -> None:
    """It starts from the stage `tools`, or else from the adapter in `output`."""
    if not (work / SUPERVISED).exists():
        shutil.copytree(output, work / SUPERVISED)
    steps = max(2, round(budget * grpo.STEPS))
    grpo.train(work / SUPERVISED, work / "grpo.checkpoint", work / REINFORCED, steps)
    cases, backend, rewards = share_of(held_out_cases(), budget), LocalBackend(), {}
    for folder in (work / SUPERVISED, work / REINFORCED):
        each = rewards_of(backend, str(folder.absolute()), cases)
        rewards[folder], exact = fmean(each), fmean(one == 4 for one in each)
        print(
            f"{folder.name}: reward {rewards[folder]:.3f}, and {exact:.0%} exact, of {len(cases)}", flush=True
        )
    shutil.copytree(max(rewards, key=rewards.__getitem__), output, dirs_exist_ok=True)


def held_out_cases() -> list[Row]:
    """Requests for tools that training never shows. One that lacks a required value should get no call."""
    return [row if row.is_complete else replace(row, calls=[]) for row in own_rows(held_out=True)]


def rewards_of(backend: Backend, adapter: str, cases: Sequence[Row]) -> list[float]:
    proposals = [Caller(backend, case.turns, adapter=adapter).propose(case.tools) for case in cases]
    return [reward(p.calls, case.calls, not p.failed) for p, case in zip(proposals, cases, strict=True)]
