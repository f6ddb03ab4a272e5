"""In what the Pose page's form differs from the run that it shows."""

from framegauge.core.base.steps import Record
from framegauge.core.jobs.pose import PoseRequest
from framegauge.core.jobs.pose.clip_results import ClipResults
from framegauge.core.models.conventions import Conventions
from framegauge.core.models.options import Thresholds
from framegauge.core.models.tasks.table import family_named
from framegauge.core.sources.source import FAN, SourceSpec

from ..common.datasets import choice_for, stated_of
from ..common.model_export import THRESHOLDS
from ..common.model_variants import variants_at
from ..common.models import model_choices


def differences(form: PoseRequest, results: ClipResults) -> list[str]:
    """By the controls' labels. Where the model runs does not count, as it changes no answer."""
    spec, source = results.spec, results.spec.given[0].source
    pairs: Record = {
        "Clip": ([form.images], [choice_for(one.source.location) for one in spec.given])
    }
    if pairs["Clip"][0] == pairs["Clip"][1]:
        stated = SourceSpec.model_validate({"location": "", **stated_of(str(form.images))})
        fps = form.fps or stated.fps
        pairs |= {
            "Colour order": (stated.colours, source.colours),
            "Orientation": (stated.turn, source.turn),
            "Arrays": (stated.keys, source.keys),
            "Camera": (form.camera, results.clips[0].facts["camera"]),
            "Episode": (form.episode, source.episode),
            "Sonar view": (form.view or FAN, source.view or FAN),
            "First frame": (form.start, source.start),
            "Frames": (form.frames, source.frames or "all"),
            "Frame rate": (round(float(fps or 0), 2), round(float(source.fps or 0), 2)),
        }
    was_unnamed = form.model is None and spec.about_model["why"]
    pairs["Model"] = spec.model.name if was_unnamed else form.model, spec.model.name
    if len(set(pairs["Model"])) == 1:
        pairs |= _of_the_model(form, results)
    pairs |= {
        "Precision": (form.precision, spec.precision),
        "One person only": (form.one_person, spec.one_person),
        "Smooth": (form.smooth, spec.smooth),
        "Joint threshold": (form.joint_threshold, spec.joint_threshold),
    }
    for name, value in form.values(Thresholds).items():
        pairs[THRESHOLDS[name]] = value, getattr(spec.thresholds, name)
    return [label for label, (asked, had) in pairs.items() if asked != had]


def _of_the_model(form: PoseRequest, results: ClipResults) -> Record:
    """What the form leaves open stands for what the run took."""
    spec, model = results.spec, model_choices().get(results.spec.model.name)
    pairs: Record = {"How outputs are read": (form.part(Conventions), spec.conventions)}
    needs_boxes = model and model["family"] and family_named(model["family"]).needs_boxes
    if form.boxes or not (needs_boxes and spec.finder):
        pairs["Boxes from"] = form.boxes, spec.maker.boxes_from
    if model and spec.variant and form.precision == spec.precision:
        usual = (one.id for one in variants_at(model["name"], [spec.precision]) if one.is_default)
        pairs["Variant"] = form.variant or next(usual, None), spec.variant
    return pairs
