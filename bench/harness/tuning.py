"""Finding the cheapest search setting that reaches a recall."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from . import truth
from .dataset import Dataset
from .engines import Setting
from .worker import Worker

K = 10
ROUGH_QUERIES = 1_000


def list_count(rows: int) -> int:
    """The power of two nearest to the square root."""
    return 1 << round(math.log2(rows) / 2)


def smallest(passes: Callable[[int], bool], start: int, lowest: int, highest: int) -> int | None:
    """The smallest value that passes, to within 3%, searching outwards from start."""
    failing, passing = lowest - 1, start
    step = max(1, start // 16)
    if passes(start):
        while passing - step >= lowest and passes(passing - step):
            passing, step = passing - step, step * 2
        failing = max(failing, passing - step)
    else:
        while True:
            if passing >= highest:
                return None
            failing, passing, step = passing, min(highest, passing + step), step * 2
            if passes(passing):
                break
    while passing - failing > max(1, passing // 32):
        middle = (failing + passing) // 2
        failing, passing = (failing, middle) if passes(middle) else (middle, passing)
    return passing


@dataclass(frozen=True)
class Knob:
    """The search parameter that buys recall with time, and the others to try beside it."""

    name: str
    lowest: int
    highest: int
    companions: tuple[Setting, ...] = ({},)


class Tuner:
    def __init__(self, worker: Worker, data: Dataset, batch: int, knob: Knob) -> None:
        self.worker, self.data, self.batch, self.knob = worker, data, batch, knob
        self._trials: dict[str, tuple[float, float]] = {}

    def trial(self, setting: Setting, count: int) -> tuple[float, float]:
        """Recall and seconds on the first count queries."""
        key = f"{sorted(setting.items())} {count}"
        if key not in self._trials:
            seconds, ids = self.worker.search(self.data.queries[:count], K, setting)
            self._trials[key] = truth.recall(self.data, ids), seconds
        return self._trials[key]

    def _turn(self, setting: Setting, recall: float, count: int, budget: float) -> Setting | None:
        """Turns the knob just far enough. Gives up once a trial that falls short is over budget."""
        name, hopeless = self.knob.name, False

        def passes(value: int) -> bool:
            nonlocal hopeless
            if hopeless:
                return False
            reached, seconds = self.trial({**setting, name: value}, count)
            hopeless = reached < recall and seconds > budget
            return reached >= recall

        start = setting.get(name, self.knob.lowest)
        value = smallest(passes, start, self.knob.lowest, self.knob.highest)
        return None if value is None else {**setting, name: value}

    def tune(self, recall: float) -> Setting | None:
        """The fastest setting that reaches recall on the batch, or None."""
        count = min(ROUGH_QUERIES, self.batch)
        ranked: list[tuple[float, Setting]] = []
        for companion in self.knob.companions:
            budget = 1.5 * ranked[0][0] if ranked else math.inf
            if setting := self._turn(companion, recall, count, budget):
                seconds = min(
                    self.worker.timer(self.data.queries[:count], K, setting)() for _ in range(2)
                )
                ranked = sorted([*ranked, (seconds, setting)], key=lambda entry: entry[0])
        tuned = (self._turn(setting, recall, self.batch, math.inf) for _, setting in ranked)
        return next(filter(None, tuned), None)
