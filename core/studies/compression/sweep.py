"""The sweep: every source in every encoding."""

from collections.abc import Iterator
from functools import partial

from ...base.steps import part
from ...runs.events import Attempt, Event, Finding, Progress, reported
from ...sources.lerobot.recording import DEFAULT, DEPTH_DEFAULT, is_lerobot
from .measure.encoding import set_up
from .rows import EncodingRow
from .spec import Summary, SweepSpec


def run(spec: SweepSpec, attempt: Attempt[EncodingRow]) -> Iterator[Event]:
    # Saving the baseline, and running a model on it, each take about as long as an encoding.
    setup = 1 + bool(spec.scoring or spec.protocol.probe)
    steps = setup + len(spec.encodings)
    total = steps * sum(subject.pixels for subject in spec.subjects)

    def report(number: int, step: int, share: float, message: str) -> Progress:
        before = steps * sum(subject.pixels for subject in spec.subjects[:number])
        place = f"{step - setup + 1} of {steps - setup} · " if step >= setup else ""
        done = before + (step + share) * spec.subjects[number].pixels
        return Progress(done, total, place + message)

    trials = None
    for number, subject in enumerate(spec.subjects):
        reports = partial(report, number, 0), partial(report, number, 1)
        # A landmark for the charts, which is no row unless it was asked for.
        default = DEPTH_DEFAULT if subject.as_depth else DEFAULT
        encodings = (*spec.encodings, default) if subject.as_lerobot else spec.encodings
        trials = yield from set_up(spec, number, attempt, reports, encodings, trials)
        for step, encoding in enumerate(spec.encodings, setup):
            step_report = partial(report, number, step)
            yield from trials.rows(encoding, step_report)
        yield from trials.without_noise(partial(step_report, 1))
        is_known = subject.name in attempt.summary.get("lerobot_default", {})
        if is_lerobot(trials.reference.facts) and not is_known:
            aside = part(trials.with_probe(default), 1, 1, "LeRobot's default: ")
            rows = trials.measured.get(default) or (yield from reported(aside, step_report))
            yield Finding(Summary(lerobot_default={subject.name: [row.record() for row in rows]}))
        trials.reference.drop_samples()
