"""The catalogue's torchvision models, from their weights to ONNX."""

from pathlib import Path
from typing import Any

import onnx
import torch
import torchvision
from safetensors.torch import load_file
from torchvision.models.detection import KeypointRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from ..graphs.torch_export import checked_graph
from ..tasks.known_photo import known_photo

_RCNN_OUTPUTS = ("boxes", "labels", "scores", "keypoints", "keypoints_scores")


def exported(architecture: str, weights: Path) -> onnx.ModelProto:
    if architecture == "keypoint-rcnn":
        module = keypoint_rcnn()
        # The catalogue's own file, whose checksum has been verified; never a user's.
        module.load_state_dict(torch.load(weights, "cpu", weights_only=True))
        return keypoint_rcnn_graph(module)
    module = torchvision.models.get_model(architecture)
    module.load_state_dict(load_file(weights))
    module.fc = torch.nn.Identity()
    photo = _photo()[None, :, :448:2, :448:2]
    free = {"image": {0: "batch"}, "features": {0: "batch"}}
    return checked_graph(module, [(photo,), (photo.flip(-1),)], ["image"], ["features"], free)[0]


def keypoint_rcnn(**options: Any) -> Any:
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    module = KeypointRCNN(backbone, num_classes=2, num_keypoints=17, **options)
    for part in module.modules():
        if isinstance(part, torchvision.ops.FrozenBatchNorm2d):
            part.eps = 0.0  # as torchvision sets it for these weights
    return module


def keypoint_rcnn_graph(module: Any) -> onnx.ModelProto:
    """Traced on a photo of a person, since the keypoint head does not run on an empty one."""
    trials = [(_photo(),), (_photo()[:, :400].flip(-1),)]
    free = {"image": {1: "height", 2: "width"}} | {name: {0: "people"} for name in _RCNN_OUTPUTS}
    # A joint is the argmax of a heatmap, which rounding can move by a pixel or two.
    return checked_graph(_OneImage(module), trials, ["image"], _RCNN_OUTPUTS, free, 0.02)[0]


class _OneImage(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, detector: Any) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Any) -> tuple[Any, ...]:
        (found,) = self.detector([image])
        return tuple(found[name] for name in _RCNN_OUTPUTS)


def _photo() -> Any:
    return torch.from_numpy(known_photo()).permute(2, 0, 1) / 255
