"""Runs a producer and a consumer at once, with a bounded number of items between them."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def read_ahead(
    items: Iterable[T], depth: int = 2, interrupt: Callable[[], None] = lambda: None
) -> Generator[T, None, None]:
    """Produces `items` on another thread, at most `depth` of them waiting.

    The producer's error is raised after the items that came before it. Closing the result waits for
    the item under way, after calling `interrupt`, which may cut that short.
    """
    channel: _Channel[T] = _Channel(depth)
    # A daemon, so that a result which nobody closed cannot keep the process from ending.
    thread = threading.Thread(target=channel.fill, args=(items,), name="read-ahead", daemon=True)
    thread.start()
    try:
        yield from channel
    finally:
        channel.close()
        interrupt()
        thread.join()


def hand_off(items: Iterable[T], consume: Callable[[Iterator[T]], R], depth: int = 2) -> R:
    """Returns `consume(items)`, run on another thread while this one produces the items.

    The producer's error is raised inside `consume`, so that it never takes a part for the whole.
    """
    channel: _Channel[T] = _Channel(depth)
    with ThreadPoolExecutor(1, "hand-off") as pool:
        result = pool.submit(consume, iter(channel))
        result.add_done_callback(lambda _: channel.close())
        channel.fill(items)
    if channel.error and not result.exception():
        raise channel.error
    return result.result()


class _Channel(Generic[T]):
    """A bounded queue that either side can close."""

    def __init__(self, depth: int) -> None:
        self.error: BaseException | None = None
        self._depth = depth
        self._items: deque[T] = deque()
        self._closed = False
        self._changed = threading.Condition()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def fill(self, items: Iterable[T]) -> None:
        try:
            self._put_all(iter(items))
        except BaseException as error:
            self.error = error
        finally:
            self.close()

    def _put_all(self, items: Iterator[T]) -> None:
        try:
            for item in items:
                with self._changed:
                    self._changed.wait_for(lambda: self._closed or len(self._items) < self._depth)
                    if self._closed:
                        return
                    self._items.append(item)
                    self._changed.notify_all()
        finally:
            if isinstance(items, Generator):
                items.close()  # Its clean-up runs now, on the thread that opened its resources.

    def __iter__(self) -> Iterator[T]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._items)
                if not self._items:
                    break
                item = self._items.popleft()
                self._changed.notify_all()
            yield item
        if self.error:
            raise self.error
