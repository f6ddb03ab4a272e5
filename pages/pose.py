"""Pose: what does the model see in my photo or clip, at each precision?"""

from pathlib import Path

import streamlit as st

from framegauge.pages.parts import pose
from framegauge.pages.parts.common import messages
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.pose.clip_page import clip_page
from framegauge.pages.parts.pose.clip_start import CLIP
from framegauge.pages.parts.pose.form import chosen_models, threshold_controls
from framegauge.pages.parts.pose.photos import chosen_photos, chosen_source
from framegauge.pages.parts.pose.results import pose_results
from framegauge.pages.parts.pose.sides import get_side
from framegauge.pages.parts.precision.from_pose import shipping_button


def photo_page(source: str, title_row: st.delta_generator.DeltaGenerator) -> None:
    with st.sidebar:
        choices = chosen_models()
    photos, sides = None, []
    with messages.errors_shown():
        photos = chosen_photos(source)
    if photos:
        with title_row.container(key="shipping", width="content"):
            shipping_button(photos, choices)
        for choice in choices:
            with messages.errors_shown():
                sides.append(get_side(choice))
    with st.sidebar:
        thresholds, joint_threshold = threshold_controls(sides)
    if photos and sides:
        with messages.errors_shown():
            photos.require_fit(sides)
            pose_results(photos, sides, thresholds, joint_threshold)


title_row = begin_page("Pose")
for sheet in ("pose.css", "clips.css"):
    st.html(Path(pose.__file__).with_name(sheet))
if (source := chosen_source(title_row)) == CLIP:
    clip_page(title_row)
else:
    photo_page(source, title_row)
