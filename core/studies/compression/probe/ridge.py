"""From features to actions by ridge regression, always tested on episodes that it never saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....metrics.intervals import Ratio

FOLDS = 5
_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # for a Gram matrix with a mean diagonal of 1
_RESAMPLES = 2000


class Baseline(NamedTuple):
    """The probe that was trained on the originals. Errors are squared, and summed by episode."""

    features: np.ndarray  # [N, F], of the frames that it is tested on
    actions: np.ndarray  # [N, A], each column with a deviation of 1
    episodes: np.ndarray  # [N], numbered from 0
    penalty: float
    errors: np.ndarray

    @classmethod
    def fitted(
        cls, trained_on: np.ndarray, features: np.ndarray, actions: np.ndarray, episodes: np.ndarray
    ) -> "Baseline":
        """Every encoding then gets the penalty that suits the originals, as a recipe is kept."""
        actions = actions[:, actions.max(0) > actions.min(0)].astype(np.float64)
        actions = (actions - actions.mean(0)) / actions.std(0)
        episodes = np.unique(episodes, return_inverse=True)[1]
        errors = _held_out_errors(trained_on, features, actions, episodes, _PENALTIES)
        best = int(errors.sum(1).argmin())
        return cls(features, actions, episodes, _PENALTIES[best], errors[best])

    @property
    def explained(self) -> float:
        """The share of the actions' variance, in held-out episodes."""
        return max(0.0, 1 - float(self.errors.sum()) / self.actions.size)

    def error_ratio(self, stored: np.ndarray, seed: int) -> Ratio:
        """Of RMS errors, trained on these features of the same frames. Episodes are resampled."""
        how = self.features, self.actions, self.episodes, [self.penalty]
        (errors,) = _held_out_errors(stored, *how)
        draws = np.random.default_rng(seed).integers(len(errors), size=(_RESAMPLES, len(errors)))
        ratios = np.sqrt(errors[draws].sum(1) / self.errors[draws].sum(1))
        value = np.sqrt(errors.sum() / self.errors.sum())
        return Ratio(*np.round([value, *np.quantile(ratios, [0.025, 0.975])], 5).tolist())


def _held_out_errors(
    stored: np.ndarray,
    originals: np.ndarray,
    actions: np.ndarray,
    episodes: np.ndarray,
    penalties: Sequence[float],
) -> np.ndarray:
    """[penalties, episodes]: trained on the stored frames, and tested on the originals."""
    errors = np.zeros((len(penalties), len(actions)))
    for fold in range(FOLDS):
        is_tested = episodes % FOLDS == fold
        known, targets = stored[~is_tested], actions[~is_tested]
        mean, deviation = known.mean(0), known.std(0)
        # A feature that hardly stirs in training must not be blown up.
        scale = deviation + deviation.mean() + 1e-12
        known, tested = (known - mean) / scale, (originals[is_tested] - mean) / scale
        gram, cross = (known @ known.T).astype(np.float64), tested @ known.T
        unit, centre = (gram.trace() / len(gram) or 1) * np.eye(len(gram)), targets.mean(0)
        for number, penalty in enumerate(penalties):
            weights = np.linalg.solve(gram + penalty * unit, targets - centre)
            misses = cross @ weights + centre - actions[is_tested]
            errors[number, is_tested] = np.square(misses).sum(1)
    return np.stack([np.bincount(episodes, one) for one in errors])
