"""The commands that launch a study and wait for it."""

from ..base.options import Request
from ..studies.compression import RecommendRequest, SweepRequest
from ..studies.loaders import LoadersRequest
from ..studies.precision import QuantizeRequest
from .command import Json, with_flags
from .output import reporting


@with_flags
def sweep(request: SweepRequest, as_json: Json = False) -> None:
    """Measure size, error and load time for every combination of the settings.

    In a list, `default` means the encoder's own default. A limit replaces the pick's usual one.
    """
    run_study(request, as_json)


@with_flags
def recommend(request: RecommendRequest, as_json: Json = False) -> None:
    """Find the smallest encoding that meets your limits, or the fastest to load.

    Searches every CRF of H.264, HEVC and AV1, in yuv420p and yuv444p, at GOP 2, 5, 10 and 40,
    unless told otherwise, and checks the winner on the whole source. With --train-size it also
    searches the stored size.
    """
    run_study(request, as_json)


@with_flags
def quantize(request: QuantizeRequest, as_json: Json = False) -> None:
    """Measure what each precision costs and saves: latency, size and accuracy."""
    run_study(request, as_json)


@with_flags
def loaders(request: LoadersRequest, as_json: Json = False) -> None:
    """Measure how fast each input pipeline feeds training, and how near it is to torchvision's."""
    from ..studies.loaders.spec import torchrun_place

    if (place := torchrun_place()) and place[0]:  # the first rank has the run, and prints it
        from ..studies.loaders.timing import Instances

        (Instances.of_torchrun() or Instances()).follow()
    else:
        run_study(request, as_json)


def run_study(request: Request, as_json: bool) -> None:
    from ..kinds import plan
    from ..runs.control import launch
    from .watching import watch

    with reporting():
        spec = plan(request)
    watch(launch(spec), as_json)
