"""A small convolutional policy, trained end to end: what the probe stands in for.

It shares no code with the probe. Its shape is that of robomimic's and diffusion-policy's
encoders, shrunk: convolutions, a spatial softmax, and two dense layers.
"""

import numpy as np
import torch
from torch import nn

STEPS, BATCH, RATE = 2000, 32, 5e-3
CROP = 84  # of 96, as diffusion-policy crops PushT
_KEYPOINTS = 16


class Policy(nn.Module):
    def __init__(self, actions):
        super().__init__()
        layers = []
        for inputs, outputs, size, stride in ((3, 16, 4, 4), (16, 32, 3, 2), (32, 32, 3, 1)):
            convolution = nn.Conv2d(inputs, outputs, size, stride, size % 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        self.encoder = nn.Sequential(*layers, nn.Conv2d(32, _KEYPOINTS, 1))
        self.head = nn.Sequential(
            nn.Linear(2 * _KEYPOINTS, 128), nn.ReLU(), nn.Linear(128, actions)
        )

    def forward(self, pixels):
        maps = self.encoder(pixels.permute(0, 3, 1, 2).float().div_(127.5).sub_(1))
        weights = maps.flatten(2).softmax(2)
        line = torch.linspace(-1, 1, maps.shape[2])
        return self.head((weights @ torch.cartesian_prod(line, line)).flatten(1))


def _augmented(pixels, random):
    """A random crop of each frame, and a change of brightness and contrast."""
    corners = random.integers(0, pixels.shape[1] - CROP + 1, (len(pixels), 2))
    crops = [one[y : y + CROP, x : x + CROP] for one, (y, x) in zip(pixels, corners, strict=True)]
    crops = torch.stack(crops).float()
    brightness, contrast = torch.from_numpy(random.uniform(0.8, 1.2, (2, len(crops), 1, 1, 1)))
    mean = crops.mean((1, 2, 3), keepdim=True)
    return crops.lerp_(mean, 1 - contrast.float()).mul_(brightness.float()).clamp_(0, 255)


def held_out_error(stored, originals, actions, is_held_out, seed, augments):
    """Trains on the stored frames of the other episodes; the RMS error on held-out originals.

    A seed fixes the first weights, the batches and the augmentation, whatever the frames.
    """
    torch.set_flush_denormal(True)  # a sharp softmax is full of them, and they are slow
    torch.manual_seed(seed)
    random, known = np.random.default_rng(seed), np.flatnonzero(~is_held_out)
    targets = (actions - actions[known].mean(0)) / actions[known].std(0)
    targets, stored = torch.from_numpy(targets).float(), torch.from_numpy(stored)
    policy = Policy(actions.shape[1]).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(policy.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=STEPS)
    for _ in range(STEPS):
        batch = random.choice(known, BATCH)
        pixels = _augmented(stored[batch], random) if augments else stored[batch]
        optimizer.zero_grad()
        nn.functional.mse_loss(policy(pixels), targets[batch]).backward()
        optimizer.step()
        schedule.step()
    margin = (originals.shape[1] - CROP) // 2 if augments else 0
    seen = slice(margin, originals.shape[1] - margin)
    tested = torch.from_numpy(originals[is_held_out][:, seen, seen])
    with torch.no_grad():
        predicted = torch.cat([policy.eval()(part) for part in tested.split(64)])
    return float((predicted - targets[is_held_out]).square().mean().sqrt())
