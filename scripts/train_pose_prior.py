"""Trains crosscam/body/data/pose_prior.npz on synthetic poses alone, in about three minutes on one core."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from crosscam.body.model import Body, mannequin
from crosscam.body.prior import OUTPUT_COUNT, PRIOR_FILE, YAW, features
from crosscam.body.projection import ANGLES, CAMERA, PARAMETER_COUNT, SHAPE, project_keypoints
from crosscam.body.skeleton import ANGLE, HIGHEST_ANGLES, KEYPOINTS, LOWEST_ANGLES, SHAPE_COUNT
from crosscam.body.synthetic import SIDES, walking

WIDTH, BLOCKS, BATCH = 192, 4, 256
STEPS_PER_DRAW = 200
LEGS = KEYPOINTS.index("left_knee")
KEYPOINT_NOISE = 0.01
"""In crop heights, on each axis: 1.3 pixels of a crop that is 128 high."""
_PERSONAL_SPREAD = {
    "roll": 0.035,
    "spine_flex": 0.07,
    "spine_tilt": 0.04,
    "spine_twist": 0.08,
    "neck_flex": 0.16,
    "neck_tilt": 0.07,
    "head_turn": 0.35,
    "head_nod": 0.16,
    "hip_spread": 0.05,
    "hip_twist": 0.15,
    "shrug": 0.06,
    "arm_flex": 0.13,
    "arm_spread": 0.07,
    "arm_twist": 0.25,
    "elbow_flex": 0.18,
}
_SPREAD = np.array([_PERSONAL_SPREAD.get(name.removeprefix("left_").removeprefix("right_"), 0.08) for name in ANGLE])


class Samples(NamedTuple):
    parameters: np.ndarray
    """(n, parameters): the truth."""
    keypoints: np.ndarray
    """(n, 17, 3): x and y in crop coordinates, and confidence."""


def random_poses(random: np.random.Generator, count: int, walkers_only: bool = False) -> np.ndarray:
    """Walkers seen from any side, some with busy arms; and people who stand, ride or do something else."""
    kind = np.ones(count) if walkers_only else random.random(count)
    rides, stands, odd = kind < 0.1, (kind >= 0.1) & (kind < 0.22), (kind >= 0.22) & (kind < 0.28)
    phase = random.uniform(0, 2 * np.pi, count)
    angles = walking(phase, np.where(stands, 0, random.uniform(0.5, 1.25, count)))

    def draw(name: str, who: np.ndarray, low: float, high: float, plus: np.ndarray | float = 0.0) -> None:
        angles[who, ANGLE[name]] = (random.uniform(low, high, count) + plus)[who]

    both_arms_busy = random.random(count) < 0.12
    for side, lead in SIDES:
        busy = both_arms_busy | (random.random(count) < 0.18)
        draw(f"{side}_arm_flex", busy, -0.3, 0.7)
        draw(f"{side}_arm_spread", busy, 0, 0.35)
        draw(f"{side}_arm_twist", busy, 0, 1.3)
        draw(f"{side}_elbow_flex", busy, 0.8, 2.5)
        draw(f"{side}_hip_flex", rides, 0.7, 1.2, 0.35 * np.cos(phase + lead))
        draw(f"{side}_knee_flex", rides, 1.0, 1.4, 0.55 * np.cos(phase + lead + 0.5))
        draw(f"{side}_hip_spread", rides, 0, 0.25)
        draw(f"{side}_arm_flex", rides, 0.4, 1.1)
        draw(f"{side}_arm_spread", rides, 0, 0.3)
    draw("spine_flex", rides, 0, 0.5)
    angles += random.normal(size=angles.shape) * _SPREAD * np.where(odd, 3, 1)[:, None]
    angles[:, ANGLE["pitch"]] = np.abs(random.normal(0, 0.25, count))
    angles[:, ANGLE["yaw"]] = random.uniform(-np.pi, np.pi, count)
    return angles.clip(LOWEST_ANGLES, HIGHEST_ANGLES)


def clean_samples(body: Body, random: np.random.Generator, count: int, walkers_only: bool = False) -> Samples:
    """Whole people in loosely cut crops, with every keypoint reported, a little off its place."""
    parameters = np.zeros((count, PARAMETER_COUNT))
    parameters[:, ANGLES] = random_poses(random, count, walkers_only)
    parameters[:, SHAPE] = random.normal(size=(count, SHAPE_COUNT)).clip(-2.5, 2.5)
    metres = np.array([project_keypoints(each, body.landmarks, body.to_t_pose)[0] for each in parameters])
    low, high = metres.min(axis=1), metres.max(axis=1)
    # The crown and the soles lie beyond the eyes and the ankles.
    scale = random.normal(0.93, 0.07, count) / (high[:, 1] - low[:, 1] + 0.24)
    stretch = random.normal(0, 0.08, count)
    scales = np.stack([scale * np.exp(stretch), scale], axis=1)
    shift = random.normal(0, 0.035, (count, 2)) - (low + high) / 2 * scales
    parameters[:, CAMERA] = np.column_stack([np.log(scale), stretch, shift])
    points = metres * scales[:, None] + shift[:, None] + random.normal(0, KEYPOINT_NOISE, metres.shape)
    return Samples(parameters, np.concatenate([points, np.ones((count, len(KEYPOINTS), 1))], axis=2))


class Network(nn.Module):
    """The torch version of the network that `crosscam.body.prior.guess_parameters` runs in NumPy."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)) for _ in range(BLOCKS)
        )
        self.last = nn.Linear(WIDTH, OUTPUT_COUNT)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        state = self.first(inputs)
        for block in self.blocks:
            state = state + block(state)
        return self.last(state)


def spoil(samples: Samples, random: np.random.Generator) -> None:
    """Does to clean samples what occluders, box detectors and keypoint detectors do to real ones."""
    parameters, keypoints = samples
    count = len(keypoints)
    points, shown = keypoints[..., :2], keypoints[..., 2]

    def some(share: float) -> np.ndarray:
        return random.random((count, 1)) < share

    def uniform(low: float, high: float) -> np.ndarray:
        return random.uniform(low, high, (count, 1))

    points += random.normal(size=points.shape) * (uniform(0, 0.015) * some(0.5))[..., None]
    points += random.normal(0, 0.06, points.shape) * (random.random(shown.shape) < 0.015)[..., None]
    swapped = some(0.04)[:, 0]
    points[swapped, LEGS:] = points[swapped][:, LEGS + np.array([1, 0, 3, 2])]

    x, y = points[..., 0], points[..., 1]
    below, band = uniform(-0.25, 0.35), uniform(-0.15, 0.25)
    cut_below = some(0.25)
    shown[cut_below & (y > below)] = 0
    shown[some(0.08) & (np.abs(y - band) < uniform(0.1, 0.28))] = 0
    shown[some(0.04) & (y < uniform(-0.35, 0))] = 0
    shown[some(0.1) & (x * np.sign(uniform(-1, 1)) > uniform(-0.03, 0.1))] = 0
    shown[random.random(shown.shape) < uniform(0, 0.2) * some(0.5)] = 0

    # The face hides from behind, and the far ear and arm from the side.
    yaw = parameters[:, [YAW]]
    head_yaw, self_hiding = yaw + parameters[:, [ANGLE["head_turn"]]], some(0.85)
    looks_towards = np.array([0, 0.4, -0.4, 1.65, -1.65])
    shown[:, :5][self_hiding & (np.cos(head_yaw + looks_towards) < uniform(-0.5, 0.1))] = 0
    for side, outwards in (("left", 1), ("right", -1)):
        arm = KEYPOINTS.index(f"{side}_elbow")
        far = (outwards * np.sin(yaw) > 0.6) & some(0.6) & self_hiding
        shown[:, [arm]] *= ~far
        shown[:, [arm + 2]] *= ~((far & some(0.8)) | ((np.cos(yaw) < -0.3) & some(0.15)))

    # A detector's box holds only what it sees, and a poor box cuts into the person.
    top = -0.5 + uniform(-0.2, 0.15) * some(0.15)
    bottom = np.where(cut_below & some(0.5), below + 0.03, 0.5 + uniform(-0.2, 0.2) * some(0.15))
    zoom = 1 / np.maximum(bottom - top, 0.2)
    centre = np.hstack([uniform(-0.1, 0.1) * some(0.2), (top + bottom) / 2])
    points[:] = (points - centre[:, None]) * zoom[..., None]
    camera = parameters[:, CAMERA]
    camera[:, :1] += np.log(zoom)
    camera[:, 2:] = (camera[:, 2:] - centre) * zoom
    shown[np.abs(y) > 0.52] = 0


def draw(random: np.random.Generator, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    samples = clean_samples(mannequin(), random, count)
    spoil(samples, random)
    inputs, camera = features(samples.keypoints)
    samples.parameters[:, CAMERA] -= camera
    return torch.from_numpy(inputs), torch.from_numpy(samples.parameters).float()


def loss_of(outputs: torch.Tensor, truth: torch.Tensor, importance: torch.Tensor) -> torch.Tensor:
    guess, sine, log_spread = outputs.split([PARAMETER_COUNT, 1, PARAMETER_COUNT], dim=1)
    cosine, yaw = guess[:, YAW], truth[:, YAW]
    errors = (guess - truth).abs()
    errors[:, YAW] = torch.stack([cosine - yaw.cos(), sine[:, 0] - yaw.sin()]).norm(dim=0)
    # Laplace's likelihood teaches the spread without letting it excuse a poor guess.
    spread_loss = errors.detach() * (-log_spread).exp() + log_spread
    return (errors * importance).mean() + 0.02 * spread_loss.mean()


def main(steps: int, output: Path) -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    importance = torch.ones(PARAMETER_COUNT)
    importance[SHAPE], importance[CAMERA] = 0.1, 3
    importance[[ANGLE[name] for name in ("roll", "pitch", "yaw", "left_hip_flex", "right_hip_flex")]] = 3
    network = Network(draw(random, 1)[0].shape[1])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.05)
    for step in range(steps):
        if step % STEPS_PER_DRAW == 0:
            inputs, truth = draw(random, STEPS_PER_DRAW * BATCH // 2)
        batch = torch.randint(len(inputs), (BATCH,))
        loss = loss_of(network(inputs[batch]), truth[batch], importance)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if (step + 1) % 2000 == 0:
            print(f"step {step + 1}: loss {loss.item():.4f}", flush=True)
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    arrays = {
        f"{name}{index}": values.detach().half().numpy()
        for index, layer in enumerate(layers)
        for name, values in layer.named_parameters()
    }
    np.savez_compressed(output, allow_pickle=False, **arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--output", type=Path, default=PRIOR_FILE)
    main(**vars(parser.parse_args()))
