"""Runs the renders that are due."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from zonewarden.render.files import Progress
from zonewarden.render.forks import cores
from zonewarden.render.index import Inputs, TreeIndex
from zonewarden.render.memo import Key, Memo, Result

_MOST_THREADS = 8


class Batch:
    def __init__(self, index: TreeIndex, parallel: bool, progress: Progress) -> None:
        self._index = index
        # One more than the cores, because each render also spends time in Python.
        self._threads = min(cores() + 1, _MOST_THREADS) if parallel else 1
        self._progress = progress

    def complete(self, memo: Memo[Key, Result], jobs: Mapping[Key, Callable[[Inputs], Result]]) -> list[Result]:
        """Each job's result, in order. Only those that the memo lacks are run, and it forgets all others."""
        memo.keep_only(jobs)
        due = {key: Inputs(self._index) for key in jobs if key not in memo}
        with ThreadPoolExecutor(self._threads) as pool:
            # Without threads, a signal that ends a worker's job reaches the render at once.
            run = pool.map if self._threads > 1 else map
            results = run(lambda key: jobs[key](due[key]), due)
            for done, (key, result) in enumerate(zip(due, results, strict=True), 1):
                memo.put(key, due[key], result)
                self._progress(done, len(due))
        return [memo[key] for key in jobs]
