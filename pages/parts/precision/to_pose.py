"""From a variant on the Models page to the Pose page, with the run's data and options."""

from functools import partial
from pathlib import Path

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.options import locations
from framegauge.core.base.steps import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.jobs.pose.photo_sets import find_photos
from framegauge.core.models.options import FROM_LABELS, calibration_of
from framegauge.core.models.precision.variants import is_kept, keep_variant, read_recipe
from framegauge.core.models.store.card import Card, cached_card
from framegauge.core.models.store.inventory import variant_folder
from framegauge.core.studies.precision import QuantizeRequest
from framegauge.core.studies.precision.results import PrecisionResults
from framegauge.core.studies.precision.rows import VariantRow

from ..common import place
from ..common.models import model_choices
from ..common.presses import action
from ..common.selection import place_of
from ..pose import photos
from ..pose.form import fill_form

_TRY = "Try it on the Pose page"


def use_buttons(results: PrecisionResults, row: VariantRow) -> None:
    """Posing and export have one variant for each precision, which may be another run's."""
    made = Path(row.path).parent
    if (card := cached_card(made.with_name("fp32"))) is None:  # the run's files are gone
        return
    is_pose = any(one.name == row.model and one.task == "pose" for one in results.spec.models)
    if not is_kept(card, row.precision, made):
        with st.popover(_TRY if is_pose else "Use this variant", key=f"use-{row.key}"):
            _replace(results, row, card, is_pose)
    elif is_pose:
        work = partial(_fill_pose_page, results, row)
        if where := action(_TRY, "try-on-pose", work, icon=":material/accessibility_new:"):
            place.go_to("pose", **where)


def _replace(results: PrecisionResults, row: VariantRow, card: Card, is_pose: bool) -> None:
    def replace() -> Record:
        where = _fill_pose_page(results, row) if is_pose else {}
        keep_variant(card, row.precision, Path(row.path).parent)
        return where

    earlier = calibration_of(read_recipe(variant_folder(card, row.precision)))
    question = (
        f"Posing and export use another {row.label}, {earlier}. Replace it with this run's?"
        if earlier
        else f"Use this run's {row.label} for posing and export?"
    )
    st.markdown(markdown_text(question))
    if (where := action("Use this run's", "replace-variant", replace, type="primary")) is not None:
        place.go_to("pose", **where) if where else st.rerun()


def _fill_pose_page(results: PrecisionResults, row: VariantRow) -> Record:
    """Returns the place to go to: the frame where the variant is worst."""
    request = results.request
    assert isinstance(request, QuantizeRequest)
    names = [model.name for model in results.spec.models]
    model = locations(request.model)[names.index(row.model)]
    for needed in filter(None, [model, request.boxes]):
        if needed not in (FROM_LABELS, *model_choices()):
            raise FramegaugeError(
                f"{needed} is not among the models. Add it with `framegauge models add`."
            )
    where = place_of(request.data, request) | {"model": model}
    fill_form(model, row.precision, request, request.labels)
    worst = row.worst_first[0] if row.worst else None
    if find_photos(where["dataset"]):
        photo = worst and Path(worst["image"]).name
        return where | {"photos": where["dataset"], photos.SOURCE: photos.OWN, photos.PHOTO: photo}
    frame = worst.get("frame", request.start) if worst else request.start
    return where | {photos.SOURCE: photos.DATASET, photos.FRAME: frame}
