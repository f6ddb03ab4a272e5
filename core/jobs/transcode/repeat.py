"""From a stored transcode back to its request."""

from ...runs.repeating import Origin, sonar_options, stated_options
from ...video.encoding import Encoding
from ...video.sizes import size_text
from ..runner.repeat import job_options
from . import TranscodeRequest, per_camera_text
from .job import TranscodeResults
from .settings import own_options


def request_of(results: TranscodeResults) -> TranscodeRequest:
    spec, source = results.spec, results.spec.source
    origin = Origin.of(source, spec.name)
    if "beams" in origin.kept and not source.beams:  # the dataset has been given a table since
        origin = Origin(source.location)
    usual = Encoding.of(spec.encoding.codec).options
    settings = {
        key: value for key, value in spec.encoding.options.items() if value != usual.get(key)
    }
    reading = sonar_options([(source, origin)])
    reading.pop("labels", None)
    own = {camera: own_options(one, spec.encoding) for camera, one in spec.per_camera.items()}
    promised = {one.camera: one.model_dump(exclude={"camera"}) for one in spec.promised}
    return TranscodeRequest(
        origin.location,
        codec=spec.encoding.codec,
        camera=list(spec.cameras) or None,
        per_camera=per_camera_text(own) or None,
        promised=per_camera_text(promised) or None,
        train_size=size_text(spec.train_size) if spec.train_size else None,
        to=spec.to,
        episode=list(spec.chosen_episodes) or None,
        task=spec.task,
        **stated_options([(source, origin)]),
        **settings,
        **reading,
        **job_options(results),
    )
