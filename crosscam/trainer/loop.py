"""The one training loop: schedule, mixed precision, prefetching and checkpoints."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from crosscam.errors import InputError
from crosscam.trainer.batches import Batch
from crosscam.trainer.checkpoint import Standing, load_checkpoint, save_checkpoint
from crosscam.trainer.recipe import Schedule

CHECKPOINT_SECONDS = 60
WARM_UP = 0.05
"""The share of a cosine schedule in which the rate climbs."""


@dataclass(frozen=True)
class Task:
    name: str
    objective: nn.Module
    """From a batch to its losses by name."""
    batch: Callable[[int], Batch]
    steps_per_epoch: int
    schedule: Schedule
    check: Callable[[], dict[str, float]]
    pretrained: Sequence[nn.Module] = ()
    paces: Mapping[nn.Parameter, float] = field(default_factory=dict)
    """Factors on the rate, for weights that need their own."""
    seconds: float = math.inf
    """With less time than its steps take, the schedule runs by the clock."""


class Progress(NamedTuple):
    task: str
    share: float
    curves: Sequence[dict[str, float]]
    epoch_ended: bool

    def line(self) -> str:
        row = ", ".join(f"{name} {value:g}" for name, value in self.curves[-1].items())
        return f"{self.task.capitalize()}, {self.share:.0%}: {row}"


def rate_at(schedule: Schedule, epoch: float) -> float:
    """`epoch` counts from 0, with the part of the present one that is done."""
    if schedule.drops:
        return schedule.rate * 0.1 ** sum(epoch >= drop for drop in schedule.drops)
    done = epoch / schedule.epochs
    return schedule.rate * min(1, 0.1 + 0.9 * done / WARM_UP) * (1 + math.cos(math.pi * done)) / 2


def make_optimiser(task: Task) -> torch.optim.Optimizer:
    schedule, by_pace = task.schedule, defaultdict(list)
    for each in task.objective.parameters():
        if each.requires_grad:
            by_pace[task.paces.get(each, 1.0)].append(each)
    trained = [{"params": own, "pace": pace} for pace, own in by_pace.items()]
    rate, momentum, decay = schedule.rate, schedule.momentum, schedule.weight_decay
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(trained, rate, momentum, weight_decay=decay)
    kind = torch.optim.AdamW if schedule.optimiser == "adamw" else torch.optim.Adam
    return kind(trained, rate, (momentum, 0.999), weight_decay=decay, fused=True)


class Loop:
    """Takes up where `checkpoint` left off. `half` is mixed precision, which is the default on a GPU."""

    def __init__(self, task: Task, checkpoint: Path | None, device: torch.device, half: bool | None = None) -> None:
        self._task, self._checkpoint, self._device = task, checkpoint, device
        self._half = device.type == "cuda" if half is None else half
        task.objective.to(device)
        self._optimiser = make_optimiser(task)
        self._scaler = torch.GradScaler(device.type, enabled=self._half)
        self.standing = load_checkpoint(checkpoint, task.objective, self._optimiser) if checkpoint else Standing()
        if self.standing.scaler:
            self._scaler.load_state_dict(self.standing.scaler)

    def run(self, report: Callable[[Progress], None]) -> Standing:
        task, standing = self._task, self.standing
        epochs, saved = task.schedule.epochs, time.monotonic()
        with ThreadPoolExecutor(1, "batches") as loader:
            coming = loader.submit(task.batch, standing.step)
            while len(standing.curves) < epochs:
                began, batch = time.monotonic(), coming.result()
                if standing.step + 1 < epochs * task.steps_per_epoch:
                    coming = loader.submit(task.batch, standing.step + 1)
                self._step({name: value.to(self._device) for name, value in batch.items()})
                if ended := self._epoch() >= len(standing.curves) + 1:
                    self._end_epoch()
                standing.seconds += time.monotonic() - began
                if self._checkpoint and (ended or time.monotonic() - saved > CHECKPOINT_SECONDS):
                    standing.scaler, saved = self._scaler.state_dict(), time.monotonic()
                    save_checkpoint(self._checkpoint, task.objective, self._optimiser, standing)
                report(Progress(task.name, min(1, self._epoch() / epochs), standing.curves, ended))
        return standing

    def _epoch(self) -> float:
        task, standing = self._task, self.standing
        return max(standing.step / task.steps_per_epoch, task.schedule.epochs * standing.seconds / task.seconds)

    def _step(self, batch: Batch) -> None:
        task, standing = self._task, self.standing
        epoch = min(self._epoch(), task.schedule.epochs)
        task.objective.train()
        for module in task.pretrained:
            module.train(thawed := epoch >= task.schedule.frozen_epochs).requires_grad_(thawed)
        for group in self._optimiser.param_groups:
            group["lr"] = group["pace"] * rate_at(task.schedule, epoch)
        torch.manual_seed(standing.step)  # So that dropout is the same after a resume.
        with torch.autocast(self._device.type, torch.float16, enabled=self._half):
            losses = task.objective(batch)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise InputError(f"the loss stopped being a number at step {standing.step + 1}; lower schedule.rate")
        self._optimiser.zero_grad()
        self._scaler.scale(total).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        standing.step += 1
        for name, loss in losses.items():
            standing.sums[name] = standing.sums.get(name, 0) + loss.item()

    def _end_epoch(self) -> None:
        task, standing, schedule = self._task, self.standing, self._task.schedule
        epoch, steps = len(standing.curves) + 1, standing.step - standing.epoch_began
        row = {f"{name} loss": round(total / steps, 4) for name, total in standing.sums.items()}
        if epoch * schedule.checks // schedule.epochs > (epoch - 1) * schedule.checks // schedule.epochs:
            task.objective.eval()
            with torch.no_grad():
                row |= task.check()
        standing.curves.append({"epoch": epoch, **row})
        standing.sums, standing.epoch_began = {}, standing.step
