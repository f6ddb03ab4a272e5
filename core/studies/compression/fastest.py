"""Which encoding to measure next, to find the quickest to load within a user's limits.

A ladder's last rung that is good enough is also its quickest, so ladders are searched as for the
smallest. Most need not be. In one pixel format, more pixels, a longer GOP and the lack of fast
decoding each only slow the loading down, and other codecs are slower than H.264 with fast
decoding. All here is a pure function of what is stored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...metrics.timing import ratio, trimmed_mean
from ...video.encoding import Encoding
from ...video.patterns import SEQUENTIAL, offsets_of
from .ladders import LONG_GOP
from .limits import SIZE, Limits
from .rows import EncodingRow
from .search import Bracket, Ladder, Measured, Shortfalls, base_of, good_enough

_FINALISTS = 4
# The least that they take, as a multiple of H.264's time with fast decoding at equal quality.
_SLOWER_CODECS = {"hevc": 1.5, "av1": 1.3, "vp9": 1.0}
_DB_TO_DOUBLE = 3.5  # about what twice the bytes buy
_MUCH_SLOWER = 0.9  # rows are timed apart, so only such a gap rules one out


@dataclass(frozen=True)
class Search:
    ladders: Sequence[Ladder]
    measured: Measured
    limits: Limits
    shortfalls: Shortfalls

    @cached_property
    def qualified(self) -> list[EncodingRow]:
        """Of each ladder, the last rung that is good and small enough; the quickest first."""
        passing = good_enough(self.measured, self.limits, self.shortfalls)
        rows = {base_of(row.encoding): row for row in passing[::-1] if not self._is_too_large(row)}
        return sorted(rows.values(), key=lambda row: -row.mean_load_speed.value)

    @property
    def finalists(self) -> list[EncodingRow]:
        return [row for row in self.qualified if not self._is_too_slow(row)][:_FINALISTS]

    def next_encoding(self) -> tuple[int, Encoding] | None:
        """The first unsettled ladder's number and what to measure for it; None at the end."""
        brackets = [
            Bracket.of(one, self.measured, self.limits, self.shortfalls) for one in self.ladders
        ]
        starts: dict[str, int] = {}
        for number, bracket in enumerate(brackets):
            ladder = bracket.ladder
            start = starts.get(ladder[0].codec, len(ladder) // 2)
            if bracket.best and bracket.is_closed and len(ladder) > 1:
                starts[ladder[0].codec] = bracket.good
            if self._is_settled(bracket) or any(self._beats(one, ladder[0]) for one in brackets):
                continue
            family = [one for one in brackets if _family(one.ladder) == _family(ladder)]
            if not (self.qualified or bracket.rows) and any(map(self._fails, family)):
                # If the smallest of the family cannot meet the limits either, none can.
                smallest = max(family, key=lambda one: _thrift(one.ladder[0]))
                if self._fails(smallest):
                    continue
                if not self._fits(smallest) and (rung := smallest.next_rung(start)):
                    return number, rung
            if rung := bracket.next_rung(start):
                return number, rung
        return None if self.qualified else self._towards_nearest_miss(brackets)

    def _towards_nearest_miss(self, brackets: list[Bracket]) -> tuple[int, Encoding] | None:
        """Where nothing is small enough, the user will want to know what size it takes."""
        passing = good_enough(self.measured, self.limits, self.shortfalls)
        for number, one in enumerate(brackets):
            if passing and one.best is passing[0] and (rung := one.next_rung(0)):
                return number, rung
        likely = {
            number: one.miss.bytes * 2 ** (-one.margins[one.bad] / _DB_TO_DOUBLE)
            for number, one in enumerate(brackets)
            if one.miss and not one.is_closed
        }
        if not likely or (passing and passing[0].bytes <= min(likely.values())):
            return None
        rung = brackets[number := min(likely, key=likely.__getitem__)].next_rung(0)
        return (number, rung) if rung else None

    def _is_too_large(self, row: EncodingRow) -> bool:
        return row.size_vs_source > self.limits.get(SIZE, math.inf)

    def _is_too_slow(self, row: EncodingRow) -> bool:
        if not self.qualified:
            return False
        return row.mean_load_speed.over(self.qualified[0].mean_load_speed).high < _MUCH_SLOWER

    def _fits(self, bracket: Bracket) -> bool:
        return bracket.best is not None and not self._is_too_large(bracket.best)

    def _fails(self, bracket: Bracket) -> bool:
        """No rung of it is both good and small enough."""
        if bracket.is_broken or self._fits(bracket):
            return False
        return bracket.is_closed or bool(bracket.miss and self._is_too_large(bracket.miss))

    def _loses(self, bracket: Bracket) -> bool:
        """Every rung that is good enough is slower than the leader."""
        quickest = bracket.miss or (bracket.best if bracket.is_closed else None)
        return quickest is not None and self._is_too_slow(quickest)

    def _is_settled(self, bracket: Bracket) -> bool:
        return bracket.is_closed or self._fails(bracket) or self._loses(bracket)

    def _beats(self, bracket: Bracket, base: Encoding) -> bool:
        """Whether what is known of that ladder shows that this one cannot win."""
        if not (row := bracket.miss or bracket.best):
            return False
        is_lossless = (row.codec, row.crf) == ("h264", 0) and row is bracket.miss
        if is_lossless and (row.size, row.pix_fmt) == (base.size, base.pix_fmt):
            return not base.traits.is_still  # the size and the pixel format alone lose too much
        if not _is_quicker(row, base):
            return False
        if self._fits(bracket):
            return True
        is_known = bool(self.qualified) and (bracket.miss is not None or bracket.is_closed)
        speed = row.mean_load_speed.value
        speed /= 1 if base.codec == row.codec else _SLOWER_CODECS[base.codec]
        return is_known and speed <= self.qualified[0].mean_load_speed.value


def _family(ladder: Ladder) -> tuple[object, ...]:
    base = ladder[0]
    return base.codec, base.pix_fmt, base.speed, base.size, len(ladder)


def _thrift(base: Encoding) -> tuple[bool, int]:
    return not base.fast_decode, base.gop or LONG_GOP


def _is_quicker(row: EncodingRow, base: Encoding) -> bool:
    """By its settings alone, at the same quality."""
    one = row.encoding
    if one.codec == base.codec:
        is_akin = one.speed == base.speed and one.fast_decode >= base.fast_decode
    else:
        is_akin = one.codec == "h264" and one.fast_decode and base.codec in _SLOWER_CODECS
    if not is_akin or one.pix_fmt != base.pix_fmt or base_of(one) == base_of(base):
        return False
    gop, other_gop = one.gop or LONG_GOP, base.gop or LONG_GOP
    # A request for neighbouring frames can gain from a GOP that holds them all.
    span = math.inf if row.pattern == SEQUENTIAL else _span(offsets_of(row.pattern))
    if gop != other_gop and not span < gop < other_gop:
        return False
    stored_wh, other_wh = (
        (row.stored_width, row.stored_height),
        base.stored_wh((row.width, row.height)),
    )
    # Frames that are stored as the model sees them need no resizing, which may outweigh pixels.
    return stored_wh == other_wh or (
        math.prod(stored_wh) < math.prod(other_wh) and not row.stored_width < row.seen_wh[0]
    )


def _span(offsets: Sequence[int]) -> int:
    return offsets[-1] - offsets[0]


def winner(finalists: Sequence[EncodingRow], load_ms: dict[str, list[float]]) -> EncodingRow:
    """By their times in one loop: the smallest of those that tie with the quickest."""
    timed = [row for row in finalists if row.encoding.slug in load_ms] or finalists[:1]
    if len(timed) == 1:
        return timed[0]
    quickest = min(
        (load_ms[row.encoding.slug] for row in timed), key=lambda one: float(trimmed_mean(one))
    )
    tied = [
        row for row in timed if not ratio(load_ms[row.encoding.slug], quickest, trimmed_mean).side()
    ]
    return min(tied, key=lambda row: row.bytes)
