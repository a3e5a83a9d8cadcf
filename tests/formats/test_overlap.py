import itertools
import threading

import pytest

from taskmaster.connectors.overlap import hand_off, read_ahead


def failing():
    yield 1
    yield 2
    raise KeyError("producer")


def test_read_ahead_gives_the_items_and_then_the_error():
    got = []
    with pytest.raises(KeyError, match="producer"):
        got.extend(read_ahead(failing()))
    assert got == [1, 2]


def test_closing_stops_the_producer_on_its_own_thread_within_the_bound():
    made, threads = [], []

    def endless():
        try:
            for n in itertools.count():
                made.append(n)
                yield n
        finally:
            threads.append(threading.current_thread())

    items = read_ahead(endless(), depth=2)
    assert next(items) == 0
    items.close()
    assert len(made) <= 4
    assert threads[0] is not threading.current_thread()
    assert not threads[0].is_alive()


def test_closing_interrupts_a_blocked_producer():
    released = threading.Event()

    def blocked():
        yield 1
        released.wait()

    items = read_ahead(blocked(), interrupt=released.set)
    next(items)
    items.close()
    assert released.is_set()


def test_hand_off_returns_the_result_or_either_sides_error():
    assert hand_off(range(100), sum) == 4950
    with pytest.raises(KeyError, match="producer"):
        hand_off(failing(), sum)
    with pytest.raises(ZeroDivisionError):
        hand_off(itertools.count(), lambda items: 1 / next(items))
