"""One adapter for each family of model, and the recognition of a graph's family."""

from ...base.errors import FramegaugeError
from ...base.images import resized
from ..known_photo import known_photo
from ..network import Network, Outputs
from .blazepose import BlazePose
from .features import Features
from .model import Model
from .one_stage import KeypointRcnn, MoveNet, Rtmo, Yolo, YoloNas
from .pixels import Colours
from .top_down import Heatmap, SimCC

_ADAPTERS: tuple[type[Model], ...] = (
    *(BlazePose, YoloNas, Yolo, Rtmo, MoveNet, KeypointRcnn),
    *(SimCC, Heatmap, Features),
)
FAMILIES = {adapter.family: adapter for adapter in _ADAPTERS}


def family_named(name: str) -> type[Model]:
    if name.lower() not in FAMILIES:
        raise FramegaugeError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name.lower()]


def recognise(network: Network, named: str | None = None) -> type[Model]:
    """By the shapes that it really gives, since exporters often leave them unstated."""
    named = named or network.metadata.get("framegauge.family")
    # Nearly any graph would pass as features, so that family has to be asked for.
    suspects = [family_named(named)] if named else [one for one in _ADAPTERS if one is not Features]
    outputs = trial_outputs(network)
    for adapter in suspects:
        if adapter.recognises(network, outputs):
            return adapter
    if named:
        raise FramegaugeError(f"{network.name} is not of the family {named}. {network.signature}")
    raise FramegaugeError(
        f"{network.name} is of no known family. {network.signature} The known ones have COCO's 17 "
        f"joints: {', '.join(adapter.family for adapter in suspects)}. An image encoder can be "
        "added by naming its family, features."
    )


def trial_outputs(network: Network) -> Outputs:
    wanted, failure = network.image_input, None
    for usual_wh in ((256, 256), (192, 256), (640, 640), (224, 224)):
        photo = resized(known_photo(), wanted.size_wh(usual_wh))
        try:
            return network.run(Colours("RGB", "0…1").batch_of(photo, wanted))
        except FramegaugeError as error:
            failure = failure or error
    raise FramegaugeError(f"{failure} {network.signature}")
