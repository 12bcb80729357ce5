"""Replicates by the rhythm of a file: each sample's rows come one after another, and a larger step follows them."""

import numpy as np

from evoann.data.replicates.likeness import MIN_LIKENESS, MIN_Z, Scaler, likeness, measured_anew

MAX_BEAT = 12  # every beat up to this is tried
JUDGED_ROWS = 1200  # the first rows show the rhythm, if there is one
MIN_SAMPLES = 5
MIN_FULL_SHARE = 0.8  # of the rows must be in whole beats, since a few samples may have lost a replicate
MAX_RUN_SHARE = 0.6  # with more runs of one value than this share of the rows, a measured target was not copied
MAX_VARIANCE_SHARE = 0.05  # of a target that was measured anew for each replicate, inside the samples
# Less is asked of the inputs where the target changes only on the beat, more often than chance would once in 1000.
CHANCE_OF_BEAT, MIN_LIKENESS_ON_BEAT, MIN_Z_ON_BEAT = 1e-3, 0.6, 2.5


def by_rhythm(values: np.ndarray, y: np.ndarray, scaler: Scaler) -> np.ndarray | None:
    changes = np.diff(y.reshape(len(y), -1), axis=0).any(axis=1)
    was_copied = y.ndim == 1 or changes.mean() <= MAX_RUN_SHARE
    # A new sample begins wherever a copied target changes, which also restores the beat after a lost replicate.
    starts = np.flatnonzero(np.r_[True, changes]) if was_copied else np.zeros(1, int)
    # A longer beat must show in the target: its changes fall on the beat, or each sample has a value of its own.
    period = int(np.gcd.reduce(starts))
    beats = [beat for beat in range(2, max(MAX_BEAT, period) + 1) if beat <= MAX_BEAT or period % beat == 0]
    if was_copied and y.ndim == 2:
        beats.append(len(y))
    head = min(len(y), JUDGED_ROWS)
    best, best_chance = 0, 0.0
    for beat in beats:
        samples = _samples(starts[starts < head], head, beat)
        if not _is_plausible(samples, y[:head], beat):
            continue
        chance, z = likeness(values[:head], y[:head], samples, scaler)
        on_beat = period == beat and float(beat) ** (1 - len(starts)) < CHANCE_OF_BEAT
        min_likeness, min_z = (MIN_LIKENESS_ON_BEAT, MIN_Z_ON_BEAT) if on_beat else (MIN_LIKENESS, MIN_Z)
        if chance >= min_likeness and z >= min_z and chance > best_chance:
            later = np.flatnonzero(np.diff(samples) == 0) + 1
            if measured_anew(scaler.points(values[later]), scaler.points(values[later - 1])).mean() > 0.5:
                best, best_chance = beat, chance
    return _samples(starts, len(y), best) if best else None


def _samples(starts: np.ndarray, rows: int, beat: int) -> np.ndarray:
    """A new number at each of the `starts`, and every `beat` rows after it."""
    place = np.arange(rows) - np.repeat(starts, np.diff(starts, append=rows))
    return np.cumsum(place % beat == 0) - 1


def _is_plausible(samples: np.ndarray, y: np.ndarray, beat: int) -> bool:
    sizes = np.bincount(samples)
    if len(sizes) < MIN_SAMPLES or (beat <= MAX_BEAT and np.mean(sizes[samples] == beat) < MIN_FULL_SHARE):
        return False
    if y.ndim == 1:
        return True
    inside = np.diff(y, axis=0)[np.diff(samples) == 0]
    return len(inside) > 0 and bool((np.square(inside).mean(axis=0) / 2 <= MAX_VARIANCE_SHARE * y.var(axis=0)).all())
