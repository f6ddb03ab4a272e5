"""`loaders`: how fast each input pipeline feeds training, and how near it is to torchvision's."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...base.options import LIST, Argument, Listed, Location, Option, Request
from ...models.options import RuntimeOptions
from ...sources.options import SOURCE_HELP, Selection

REFERENCE, VIDEO = "torchvision-pil", "video"

VARIANTS = {  # what each does
    REFERENCE: "uses torchvision on PIL images, and is the reference",
    "torchvision-v2": "uses torchvision v2 on tensors",
    "exact": "gives torchvision's tensors, bit for bit",
    "fast": "decodes JPEG at a reduced scale",
    "fast-uint8": "decodes at a reduced scale, into 8-bit batches",
    VIDEO: "reads frames straight from video, into 8-bit batches",
}

# On whole samples. The second stands in for LeRobot's own class where that cannot be had.
LEROBOT, LEROBOT_LIKE, ROBOT = SAMPLE_VARIANTS = "lerobot", "lerobot-like", "robot-dataset"

GENERATED = "generated"
TRANSFORMS = ("eval", "train")
_TRAIN_SIZE = (
    "For a LeRobot dataset: time whole shuffled samples, with all cameras at this size, through "
    "RobotDataset and as LeRobot loads them."
)


@dataclass(frozen=True)
class LoadersRequest(Selection, RuntimeOptions, Request):
    kind = "loaders"
    source: Annotated[Location, Argument(f"{SOURCE_HELP} Or generated, or generated:WxH.")]
    _: KW_ONLY
    variant: Annotated[Listed, Option(f"{', '.join(VARIANTS)}.", LIST)] = None
    workers: Annotated[Listed, Option("Default: 0, and one for each core.", LIST)] = None
    batch_size: Annotated[Listed, Option("Default: 32.", LIST)] = None
    instances: Annotated[Listed, Option("Processes that share the data; default: 1.", LIST)] = None
    task: Annotated[str, Option("Which transform.", "|".join(TRANSFORMS))] = TRANSFORMS[0]
    size: Annotated[int, Option("The side of the crop.", within=(16, 2048))] = 224
    rounds: Annotated[int, Option("Timed passes of each variant.", within=(3, 1000))] = 7
    train_size: Annotated[str | Sequence[int] | None, Option(_TRAIN_SIZE, "WxH")] = None
