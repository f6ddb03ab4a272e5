"""Datasets: add, inspect and preview data, prepare action videos, or convert a folder."""

from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.jobs.sonar_yolo import SonarRequest
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.sources.library import damage_notes
from framegauge.pages.parts.common import place
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.messages import errors_shown, warning
from framegauge.pages.parts.common.repeat import settings_to_load
from framegauge.pages.parts.datasets.actions import load_extract, prepare_actions
from framegauge.pages.parts.datasets.convert import convert_folder, load_transcode
from framegauge.pages.parts.datasets.preview import dataset_preview
from framegauge.pages.parts.datasets.tasks import ACTIONS, CONVERT, PREVIEW
from framegauge.pages.parts.datasets.yolo import load_sonar

TASKS = {PREVIEW: dataset_preview, ACTIONS: prepare_actions, CONVERT: convert_folder}

title_row = begin_page("Datasets", keeps=("task", "videos", "folder", "step"))
with errors_shown():
    match settings_to_load():
        case TranscodeRequest() as transcode:
            load_transcode(transcode)
        case ExtractRequest() as extract:
            load_extract(extract)
        case SonarRequest() as sonar:
            load_sonar(sonar)
named = place.one_of("task")
task = title_row.segmented_control(
    "Task",
    list(TASKS),
    required=True,
    label_visibility="collapsed",
    **place.bound("task", named if named in TASKS else PREVIEW),
)
with errors_shown():
    for note in damage_notes():
        warning(note)
    TASKS[task or PREVIEW]()
