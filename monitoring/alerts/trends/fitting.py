"""Whether a value that is known for each week keeps rising. It uses no database."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import median
from typing import NamedTuple

WEEKS, MIN_WEEKS = 53, 6
# A rise that began lately is lost in a year that was mostly flat, so shorter spans are tried too.
_SPANS = (WEEKS, 26, 13)
# Of all pairs of weeks, by what share those that rise must outnumber those that fall. One step gives half.
_STEADY = 0.6
# In standard deviations of that count, for weeks in a random order.
_UNLIKELY = 2.8
_LEAST_FACTOR = 1.25


class Trend(NamedTuple):
    # Each week's median, the oldest first, or None for a week with no load.
    weeks: list[float | None]
    # Over how many of the last weeks it rose, and from what to what.
    span: int
    first: float
    last: float
    # What a week adds.
    pace: float


def rising(weeks: Sequence[float | None], least: float) -> Trend | None:
    """None unless it has risen steadily, by a quarter and by `least`, and is still up and still known."""
    known = [(n, value) for n, value in enumerate(weeks) if value is not None]
    if not known or known[-1][0] < len(weeks) - MIN_WEEKS:
        return None
    fits = [fit for span in _SPANS if (fit := _fit([p for p in known if p[0] >= len(weeks) - span], least))]
    if not fits:
        return None
    # The shortest span gives today's value and pace, and the shortest with nearly all of the rise its start.
    _, _, last, pace = fits[-1]
    most = last - min(first for _, first, _, _ in fits)
    start, first, _, _ = next(fit for fit in reversed(fits) if last - fit[1] >= 0.9 * most)
    return Trend(list(weeks[known[0][0] :]), len(weeks) - start, first, last, pace)


def _fit(points: list[tuple[int, float]], least: float) -> tuple[int, float, float, float] | None:
    """The first week, the first and last value, and the pace: Theil and Sen's line, and Kendall's test."""
    count = len(points)
    if count < MIN_WEEKS:
        return None
    values = [value for _, value in points]
    early, late = median(values[:3]), median(values[-3:])
    if late <= early:
        return None
    slopes = [(b - a) / (m - n) for (n, a), (m, b) in combinations(points, 2)]
    score = sum((slope > 0) - (slope < 0) for slope in slopes)
    deviation = math.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    if score < max(_STEADY * len(slopes), _UNLIKELY * deviation):
        return None
    pace = median(slopes)
    # The medians stand for the middle of three weeks.
    first, last = max(early - 1.5 * pace, min(values)), late + 1.5 * pace
    has_come_down = late - early < 0.6 * pace * (points[-2][0] - points[1][0])
    if has_come_down or last < _LEAST_FACTOR * first or last - first < least:
        return None
    return points[0][0], first, last, pace
