"""Training input: transforms, JPEG decoding, 8-bit transfer, mixing and sharding."""

from ..base.images import upright
from .dataset import ImageDataset
from .jpeg import decode_crop, decode_scaled
from .loader import Loader
from .mix import Mix, Mixed
from .normalize import Normalized, ToNormalized
from .shard import ShardSampler
from .transforms import EvalTransform, FineTuneTransform, TrainTransform

__all__ = [
    "EvalTransform",
    "FineTuneTransform",
    "ImageDataset",
    "Loader",
    "Mix",
    "Mixed",
    "Normalized",
    "ShardSampler",
    "ToNormalized",
    "TrainTransform",
    "decode_crop",
    "decode_scaled",
    "upright",
]
