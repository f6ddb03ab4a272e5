"""What a sweep's rows come to, in sentences."""

from collections import defaultdict

from ...base.text import counted, human_bytes, times
from ...metrics.contention import TOO_NOISY
from ...metrics.intervals import Ratio
from ...metrics.pixels import PSNR_CAP
from ...models.options import FP32
from ...models.terms import DETECTION, MOST_POINTS_LOST, Terms
from ...runs.rows import ok_rows
from ...video.decoders import LEROBOT_DECODERS
from ...video.size_notes import size_notes
from ...video.sizes import size_label
from ..model_spec import ModelSpec, cosine_note
from .effects import agreement_of, doubt_sentence
from .limits import DEPTH_RMSE, LOAD, PROBE, Limits, amount, wanted
from .pick import SIZE_MARGIN, Pick, Present, best_of
from .probe.belief import error_in_words
from .rows import EncodingRow
from .spec import Summary, frames_in

_ROUNDING_LEVELS = 8
_WORTH_A_WORD = 1.5  # times as fast, or as small


def outcome(row: EncodingRow, present: Present, as_lerobot: bool, about: str = "") -> str:
    """Size, picture and load time against what the user has, for after a verb such as "takes"."""
    today = "your PNG files" if present.facts.get("is_png") else "what you have"
    factor = 1 / row.size_vs_source
    size = _compared(factor, "smaller than", "larger than")
    size = "as large as" if 0.98 < factor < 1.02 else size
    text = f"{about}{human_bytes(row.bytes)}, {size} {today}, {_picture(row)}"
    if (speed := present.speed_of(row)) is None:
        return text
    decoder = f"the {row.decoder} decoder"
    if as_lerobot and row.decoder in LEROBOT_DECODERS:
        decoder = f"LeRobot's {row.decoder} decoding"
    return f"{text}, and loads {pace(speed)} (pattern {row.pattern} with {decoder})"


def resizing_notes(row: EncodingRow) -> list[str]:
    if not row.size:
        return []
    return size_notes((row.width, row.height), (row.stored_width, row.stored_height))


def pace(speed: Ratio) -> str:
    return (
        _compared(speed.value, "faster", "slower") if speed.side() else "as fast, within the noise"
    )


def _compared(factor: float, more: str, less: str) -> str:
    ratio = max(factor, 1 / factor)
    return f"{times(ratio) if ratio >= 1.1 else f'{ratio:.2f}×'} {more if factor > 1 else less}"


def _picture(row: EncodingRow) -> str:
    text = "with no loss" if row.psnr >= PSNR_CAP else f"at {row.psnr:.1f} dB PSNR"
    if row.depth_rmse or row.zeros_lost:
        text = f"with an RMSE of {row.depth_rmse:.2f} depth units"
        text += f" and {row.zeros_lost:,} zeros lost" if row.zeros_lost else ""
    if row.train_size:
        text += f" in {size_label(row.train_size)} frames"
    if row.agreement is not None and row.terms.is_count:
        text += " and" if text.startswith("with") else ", with"
        text += f" {agreement_of(row)} for {row.model} {row.precision}"
    elif row.agreement is not None:
        text += f" and {row.agreement:.3f} agreement for {row.model} {row.precision}"
    if row.probe_error is not None:
        text += f" and {error_in_words(row)} the probe's action error"
    return text


def answer(pick: Pick, as_lerobot: bool) -> str:
    row = pick.featured
    takes = f"takes {outcome(row, pick.present, as_lerobot)}"
    episodes, total = len(pick.parts[row.key]), frames_in(pick.present.facts)
    scope = [f"on {row.frames:,} of its {total:,} frames"] if row.frames < total else []
    scope += [f"over {episodes} episodes, with the worst one's picture"] if episodes > 1 else []
    takes += f". That is {', '.join(scope)}" if scope else ""
    if pick.row:
        how = ", going by its picture alone" if pick.doubt(row) else ""
        return f"Store {pick.name} as {row.label}{how}: it {takes}."
    keep = f"Keep what you have for {pick.name}"
    if not (objection := pick.objection(row)):
        return f"{keep}: the best encoding, {row.label}, {takes}."
    meets = "is shown to meet" if pick.probe_doubt or pick.doubt(row) else "meets"
    return f"{keep}: no encoding {meets} the rule. The nearest, {row.label} ({objection}), {takes}."


def unproven(pick: Pick) -> str | None:
    """On the encoding that would win if the model could vouch for it."""
    row = best_of([row for row in pick.rows if not pick.objection(row) or pick.doubt(row)])
    if row is None or (doubt := pick.doubt(row)) is None:
        return None
    if pick.present.is_kept(row.size_vs_source, pick.limits) and row is not pick.featured:
        return None
    how = " --model-frames sets how many are scored"
    if all(one.model_frames == one.frames for one in pick.parts[row.key]):
        how += ", but the frame range has no more, so widen that too"
    sentence = doubt_sentence(doubt, row.model, row.label)
    return f"{sentence}{how}." if doubt.remedy.startswith("Score") else sentence


def rule(pick: Pick) -> str:
    row = pick.rows[0]
    needs = wanted(pick.limits, row.terms)
    if "agreement" in pick.limits and pick.needs_proof and row.agreement_low is not None:
        needs[list(pick.limits).index("agreement")] += " at the lower end of its interval"
    if PROBE in pick.limits:
        needs[list(pick.limits).index(PROBE)] += " at the upper end of its interval"
    if row.precision == FP32 and row.clear_flips is not None:
        needs.append(f"clear flips on at most {MOST_POINTS_LOST:g}% of the frames")
    if row.precision == FP32 and (row.accuracy_change, row.ap_change) != (None, None):
        needs.append(f"at most {MOST_POINTS_LOST:g} points lost against your labels")
    if DEPTH_RMSE in pick.limits:
        needs.append("no zeros lost")
    if row.people_lost is not None and row.precision == FP32:
        needs.append("nobody lost or invented")
    if pick.longest_gop:
        needs.append(f"GOP at most {pick.longest_gop}, as today")
    listed = ", ".join(needs[:-1]) + " and " + needs[-1] if len(needs) > 1 else needs[0]
    ties = ", and a timing that ties with the limit meets it" if LOAD in pick.limits else ""
    return (
        f"The rule: the smallest with {listed}, counting what you have; within "
        f"{SIZE_MARGIN:.0%} in size the better picture wins{ties}."
    )


def alternative(pick: Pick) -> str | None:
    """Where another encoding that is good enough trades size and load time quite differently."""
    present, chosen = pick.present, pick.row
    speeds = {row.key: speed for row in pick.rows if (speed := present.speed_of(row))}
    sound = [row for row in pick.rows if not pick.flaw(row) and row.key in speeds]
    sound = [row for row in sound if not (pick.needs_proof and pick.doubt(row))]
    size = chosen.size_vs_source if chosen else 1
    if not sound or LOAD in pick.limits or pick.probe_doubt:
        return None
    no_slower = [row for row in sound if speeds[row.key].side() >= 0]
    options = {
        "To load no slower than today": no_slower if chosen and chosen not in no_slower else [],
        "To load faster": [] if chosen else [r for r in sound if speeds[r.key].low > _WORTH_A_WORD],
        "With a longer GOP": [row for row in sound if row.size_vs_source * _WORTH_A_WORD < size],
    }
    for aim, rows in options.items():
        if row := best_of(rows):
            return (
                f"{aim}, take {row.label} for {pick.name}: {row.size_vs_source:.2f}× today's size, "
                f"{_picture(row)}, loading {pace(speeds[row.key])}."
            )
    return None


def noise_sentences(is_trusted: bool, limits: Limits) -> list[str]:
    unconfirmed = (
        [f"So {amount(LOAD, limits[LOAD], Terms())} is not confirmed."] if LOAD in limits else []
    )
    return [] if is_trusted else [TOO_NOISY, *unconfirmed]


def row_warnings(rows: list[EncodingRow]) -> list[str]:
    """Peers that did not deliver the pixels that quality was scored on."""
    worst: dict[str, int] = defaultdict(int)
    for row in ok_rows(rows):
        worst[row.decoder] = max(worst[row.decoder], row.decoder_max_error)
    return [
        f"The {decoder} decoder's pixels differ by up to {gap} levels from those scored: it "
        "converts colour its own way or returns other frames (column decoder_max_error)."
        for decoder, gap in worst.items()
        if gap > _ROUNDING_LEVELS
    ]


def scoring_notes(model: ModelSpec, summary: Summary) -> list[str]:
    """What the model found on the original frames of each source."""
    notes = []
    for source, found in summary.get("judged", {}).items():
        if found["found_nobody"]:
            notes.append(model.blank_note(source))
            if model.task == DETECTION and (view := summary["sources"][source].get("view")):
                notes.append(
                    f"That is in the {view} view. Set --view to the one it was trained on."
                )
        else:
            frames = counted(len(found["frames"]), "frame")
            notes.append(f"{model.name} is scored on {frames} across {source}.")
        if "labels" in found and not found["against_labels"]:
            notes.append(
                f"{found['labels']['path']} labels nothing in the frames that were scored."
            )
        if "cosine_distant" in found:
            notes.append(
                cosine_note(model.name, source, found["cosine_neighbours"], found["cosine_distant"])
            )
        notes += found["notes"]
    return list(dict.fromkeys(notes))
