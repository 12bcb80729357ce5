"""Ordered columns, such as a spectrum or a chromatogram: finding them, and their bands."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from evoann.data.spelling import NUMBER, first_number
from evoann.errors import EvoANNError

MIN_FOUND_POINTS = 40  # fewer columns gain nothing from a pretreatment, and may be alike by chance
MIN_POINTS = 8  # that a user may name: the shortest filter takes five
MAX_BANDS, MIN_BAND_POINTS = 24, 4  # few enough to choose among on a small table, and each about a peak wide
SAMPLED_ROWS = 200  # plenty to see how alike two columns are
MIN_LIKENESS = 0.7  # of neighbours, as a correlation in which the columns that vary most count most
MIN_VARYING_POINTS = 10  # or two like columns on a large scale would pass for a spectrum
MAX_ROUGHNESS = 0.35  # squared steps to the next column, beside those to a far one: the order must matter
# An ordinary column at either end shows as a break: a weak correlation, or a far larger step than any further in.
END_SHARE, BREAK_CORRELATION, BREAK_STEP = 0.2, 0.5, 5
_FIRST_COUNTER = re.compile(r"\D?[01]")  # names from x0 or V1 onwards say nothing of what the columns hold
HOLE_STEP = 2.5  # in steps of the axis around it. Rounding alone can make a step twice its neighbours


@dataclass(frozen=True)
class Spectrum:
    """The inputs from position `start` up to, but not including, `stop`."""

    start: int
    stop: int
    holes: tuple[int, ...] = ()  # the points, counted from its start, that follow a hole in the axis

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def columns(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def n_bands(self) -> int:
        return min(MAX_BANDS, len(self) // MIN_BAND_POINTS)

    @cached_property
    def band_of_point(self) -> np.ndarray:
        return np.arange(len(self)) * self.n_bands // len(self)

    def windows(self, points: np.ndarray, width: int) -> np.ndarray:
        """[points, width]: the window around each of these points, all counted from its start.

        None crosses an end or a hole: a point near one takes the nearest whole window. Where a stretch is narrower than
        the window, its last point is repeated.
        """
        edges = np.array([0, *self.holes, len(self)])
        stretch = np.searchsorted(edges, points, side="right")
        first, after = edges[stretch - 1], edges[stretch]
        starts = np.maximum(np.minimum(points - width // 2, after - width), first)
        return np.minimum(starts[:, None] + np.arange(width), after[:, None] - 1)

    def holds(self, inputs: Any) -> Any:
        return (self.start <= inputs) & (inputs < self.stop)

    def words(self, names: Sequence[str]) -> str:
        return f"{names[self.start]!r} to {names[self.stop - 1]!r}"

    def band_words(self, bands: Sequence[int], names: Sequence[str]) -> list[str]:
        """Each stretch of neighbouring bands, by its first and last column."""
        edges = np.flatnonzero(np.diff(np.isin(self.band_of_point, bands), prepend=False, append=False)) + self.start
        return [f"{names[first]} to {names[after - 1]}" for first, after in edges.reshape(-1, 2)]

    def band_names(self, names: Sequence[str]) -> dict[str, str]:
        """For each point's name, the words for its band."""
        words = [self.band_words([band], names)[0] for band in range(self.n_bands)]
        return {name: words[band] for name, band in zip(names[self.columns], self.band_of_point, strict=True)}

    def axis(self, names: Sequence[str]) -> np.ndarray | None:
        """The number in each column's name, such as its wavelength, if they are all in order."""
        own = names[self.columns]
        return np.array([first_number(name) for name in own]) if _longest_series(own) == (0, len(own)) else None


def named_spectrum(positions: Sequence[int], names: Sequence[str], categorical: np.ndarray) -> Spectrum:
    """The inputs that a user named as one."""
    if len(positions) < MIN_POINTS:
        raise EvoANNError(f"A spectrum needs at least {MIN_POINTS} inputs, not {len(positions)}. Name a longer range.")
    spectrum = Spectrum(min(positions), max(positions) + 1)
    if categorical[spectrum.columns].any():
        name = names[spectrum.start + int(categorical[spectrum.columns].argmax())]
        raise EvoANNError(f"A spectrum holds only numbers, but {name!r} has categories. Name a range without it.")
    return _with_holes(spectrum, names)


def find_spectrum(values: np.ndarray, names: Sequence[str], categorical: np.ndarray) -> Spectrum | None:
    """From the inputs alone. Names that hold wavelengths give its ends; otherwise the values do."""
    start, stop = _longest_stretch(~categorical[1:] & ~categorical[:-1])
    if stop - start < MIN_FOUND_POINTS or len(values) < 3:
        return None
    rows = values[:: 1 + len(values) // SAMPLED_ROWS]
    first, after = (start + each for each in _longest_series(names[start:stop]))
    if after - first >= MIN_FOUND_POINTS:
        start, stop = first, after
    with np.errstate(all="ignore"):
        block = rows[:, start:stop]
        known = np.isfinite(block)
        block = np.where(known, block, block.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1))
        is_named = after - first >= MIN_FOUND_POINTS and not _FIRST_COUNTER.fullmatch(names[start])
        first, after = (0, stop - start) if is_named else _unbroken(block)
        block = block[:, first:after]
        # Scaling shows the order where a few tall peaks would hide it; not scaling, where a noisy baseline would.
        scaled = np.nan_to_num((block - block.mean(axis=0)) / block.std(axis=0), posinf=0, neginf=0)
        is_found = after - first >= MIN_FOUND_POINTS and (_is_ordered(block) or _is_ordered(scaled))
    return _with_holes(Spectrum(start + first, start + after), names) if is_found else None


def axis_order(numbers: pd.DataFrame) -> list[str]:
    """The columns of a spectrum that is out of order, by their axis; or none."""
    if numbers.shape[1] < MIN_FOUND_POINTS:
        return []
    families = defaultdict(list)
    for name in numbers.columns:
        families[_pattern(name)].append(name)
    names = max(families.values(), key=len)
    ordered = sorted(names, key=first_number)
    if len(names) < MIN_FOUND_POINTS or names in (ordered, ordered[::-1]):
        return []
    rows = numbers.iloc[:: 1 + len(numbers) // SAMPLED_ROWS]
    as_saved, in_order = (np.nan_to_num(rows[each].to_numpy(), neginf=0) for each in (names, ordered))
    # Two instruments' ranges may overlap, and would be shuffled together.
    is_smoother = np.square(np.diff(in_order)).sum() < np.square(np.diff(as_saved)).sum()
    return ordered if is_smoother and find_spectrum(in_order, ordered, np.zeros(len(names), bool)) else []


def _with_holes(spectrum: Spectrum, names: Sequence[str]) -> Spectrum:
    """Such as a water band that was cut out."""
    axis = spectrum.axis(names)
    if axis is None:
        return spectrum
    steps = np.abs(np.diff(axis))
    around = np.median(sliding_window_view(np.pad(steps, 2, mode="reflect"), 5), axis=1)
    return replace(spectrum, holes=tuple((np.flatnonzero(steps > HOLE_STEP * around) + 1).tolist()))


def _pattern(name: str) -> str:
    """A name without its numbers."""
    return NUMBER.sub("#", name)


def _longest_stretch(linked: np.ndarray) -> tuple[int, int]:
    """Of columns, given whether each is linked to the next."""
    edges = np.r_[0, np.flatnonzero(~linked) + 1, len(linked) + 1]
    longest = int(np.diff(edges).argmax())
    return int(edges[longest]), int(edges[longest + 1])


def _longest_series(names: Sequence[str]) -> tuple[int, int]:
    """Of names that differ only in a number, which rises or falls all along."""
    alike = np.array([one == other for one, other in pairwise(map(_pattern, names))], bool)
    steps = np.diff([first_number(name) for name in names])
    return max((_longest_stretch(alike & each) for each in (steps > 0, steps < 0)), key=np.ptp)


def _unbroken(block: np.ndarray) -> tuple[int, int]:
    """The columns between the innermost breaks near the two ends."""
    centred = block - block.mean(axis=0)
    end = int(END_SHARE * block.shape[1])
    spread = centred.std(axis=0)
    correlations = np.nan_to_num((centred[:, 1:] * centred[:, :-1]).mean(axis=0) / (spread[1:] * spread[:-1]), nan=1)
    steps = np.sqrt(np.mean(np.diff(block) ** 2, axis=0))
    is_weak = correlations < min(BREAK_CORRELATION, correlations[end:-end].min() - 0.1)
    breaks = np.flatnonzero(is_weak | (steps > BREAK_STEP * steps[end:-end].max())) + 1
    return int(breaks[breaks <= end].max(initial=0)), int(breaks[breaks > end].min(initial=block.shape[1]))


def _is_ordered(block: np.ndarray) -> bool:
    centred, far = block - block.mean(axis=0), block.shape[1] // 3
    variances = centred.var(axis=0)
    likeness = 1 - np.diff(centred).var(axis=0).sum() / (variances[1:] + variances[:-1]).sum()
    roughness = np.mean(np.diff(block) ** 2) / np.mean((block[:, far:] - block[:, :-far]) ** 2)
    varying_points = variances.sum() ** 2 / np.square(variances).sum()
    return bool(likeness > MIN_LIKENESS and roughness < MAX_ROUGHNESS and varying_points >= MIN_VARYING_POINTS)
