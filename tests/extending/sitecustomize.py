"""The toy study's row and its command, for every process that has this folder on its path."""

from toy_study import BrightnessRequest

from framegauge.core.cli import app
from framegauge.core.cli.command import Json, with_flags
from framegauge.core.cli.studies import run_study
from framegauge.core.kinds import KINDS, Kind

KINDS["brightness"] = Kind("toy_study", "study:plan", "study:run", "study:BrightnessResults")


@app.command()
@with_flags
def brightness(request: BrightnessRequest, as_json: Json = False):
    run_study(request, as_json)
