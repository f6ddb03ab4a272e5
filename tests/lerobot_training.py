"""What the checks in tests/beside share: LeRobot's pictures, and a few steps of its training."""

import json
import os
import re
import subprocess
import sys

import torch
from safetensors.torch import load_file

from clips import shared

OFFLINE = {"HF_HUB_OFFLINE": "1"}
TINY_ACT = (
    "--policy.type=act --policy.device=cpu --policy.push_to_hub=false --policy.chunk_size=5 "
    "--policy.n_action_steps=5 --policy.pretrained_backbone_weights=null --policy.dim_model=32 "
    "--policy.dim_feedforward=32 --policy.n_heads=2 --policy.n_encoder_layers=1 "
    "--policy.n_vae_encoder_layers=1 --batch_size=2 --steps=3 --log_freq=1 --seed=1 "
    "--dataset.repo_id=lab/arm --dataset.episodes=[0,1,2] --dataset.eval_split=0.3 "
    "--eval_steps=3 --trackio.enable=false"
)


def trained(script, out, *flags, root=None):
    """The weights and the settings that LeRobot's own training saves, and its losses."""
    (path := out.with_suffix(".py")).write_text(script)
    root = f"--dataset.root={root or shared('lerobot/v30_video')}"
    command = [sys.executable, path, root, f"--output_dir={out}", *TINY_ACT.split(), *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | OFFLINE)
    assert done.returncode == 0, done.stderr
    saved = out / "checkpoints" / "last" / "pretrained_model"
    losses = re.findall(r"loss[:=](\d+\.\d+)", done.stderr + done.stdout)
    settings = json.loads((saved / "config.json").read_text())
    return load_file(saved / "model.safetensors"), settings["input_features"], losses


def pixels_of(images):
    """LeRobot's float [..., 3, H, W] as ours."""
    return (255 * images).round().to(torch.uint8).movedim(-3, -1)
