"""How many cores may be used, a lazy parallel map, and locks that survive a fork."""

import contextvars
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

# A consumer that stops may close its camera next, so a read under way gets time to end. An idle queue's never would.
_SOURCE_WAIT_SECONDS = 1


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores that this process may run on, less what its container's CPU quota forbids."""
    cores = os.process_cpu_count() or 1
    own = next((Path(line[4:]) for line in _fields(membership) if line.startswith("0::/")), Path())
    quotas = [_fields(cgroups / group / "cpu.max") for group in (own, *own.parents)]
    quotas.append(_fields(cgroups / "cpu/cpu.cfs_quota_us") + _fields(cgroups / "cpu/cpu.cfs_period_us"))
    limits = [math.ceil(int(quota[0]) / int(quota[1])) for quota in quotas if len(quota) == 2 and quota[0].isdigit()]
    return max(1, min([cores, *limits]))


def _fields(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def fork_safe_lock() -> threading.Lock:
    """A module's lock. A fork waits for it, since the thread that would release it does not exist in the child."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class Budget:
    """An amount that a module's threads share, first come first served. One that wants more than all goes alone."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._held: dict[object, int] = {}
        self._turn, self._freed = threading.Lock(), threading.Condition()

    @contextmanager
    def share(self) -> Iterator[Callable[[int], None]]:
        """Yield a function, to call once, that waits for an amount. It is held until the block ends."""
        holder = object()

        def take(amount: int) -> None:
            with self._turn, self._freed:
                self._freed.wait_for(lambda: not self._held or sum(self._held.values()) + amount <= self._total)
                self._held[holder] = amount

        try:
            yield take
        finally:
            with self._freed:
                self._held.pop(holder, None)
                self._freed.notify()


def ordered_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    weight: Callable[[Item], float] = lambda _: 0,
) -> Generator[Result]:
    """Map on threads, in order. A result comes as soon as it is ready, and an error of `items` comes at its turn.

    `items` is read on a thread of its own, at most two items a worker ahead of the consumer. Reading also waits while
    the `weight`s of those items add up to 1 or more.
    """
    pool = ThreadPoolExecutor(workers, thread_name_prefix="craft")
    results: SimpleQueue[Future[Result] | BaseException | None] = SimpleQueue()
    weights: deque[float] = deque()
    changed, stopped = threading.Condition(), threading.Event()

    def feed() -> None:
        try:
            for item in items:
                with changed:
                    weights.append(weight(item))
                    results.put(pool.submit(function, item))
                    changed.wait_for(lambda: stopped.is_set() or (len(weights) < 2 * workers and sum(weights) < 1))
                if stopped.is_set():
                    return
            results.put(None)
        except BaseException as error:  # the consumer must hear of it, or it waits for ever
            results.put(error)

    feeder = threading.Thread(target=contextvars.copy_context().run, args=[feed], name="craft-source", daemon=True)
    feeder.start()
    try:
        while (result := results.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result.result()
            with changed:
                weights.popleft()
                changed.notify()
    finally:
        if not sys.is_finalizing():  # by then the other threads are frozen, perhaps with the lock
            with changed:
                stopped.set()
                changed.notify()
            pool.shutdown(cancel_futures=True)
            feeder.join(_SOURCE_WAIT_SECONDS)
