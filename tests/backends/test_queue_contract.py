"""What queues do, on both back ends."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from taskmaster.backends import base
from taskmaster.model.errors import Permanent


@pytest.fixture
def queues(backend):
    return backend.queues


def bodies(messages):
    return sorted(message.body for message in messages)


def test_bodies_arrive_exact_and_only_on_their_queue(queues):
    sent = ['{"a": "<&>\\u0000"}', "naïve 😀", "1", "a\n\tb", "x" * base.MAX_MESSAGE_BYTES]
    queues.send("work", sent)
    assert queues.receive("other", 32, 60) == []
    assert bodies(queues.receive("work", 32, 60)) == sorted(sent)


def test_a_received_message_is_hidden(queues):
    queues.send("work", ["a", "b", "c"])
    assert [len(queues.receive("work", 2, 60)) for _ in range(3)] == [2, 1, 0]


def test_a_message_returns_until_its_latest_receiver_deletes_it(queues):
    queues.send("work", ["kept", "deleted"])
    first = {message.body: message for message in queues.receive("work", 2, 0.05)}
    queues.delete("work", [first["deleted"], first["deleted"]])
    [second] = queues.receive("work", 2, 0.05, wait=30)
    queues.delete("work", [first["kept"]])
    [third] = queues.receive("work", 2, 60, wait=30)
    assert [(m.body, m.dequeue_count) for m in (second, third)] == [("kept", 2), ("kept", 3)]


def test_an_old_receipt_does_not_delete_a_new_message(queues):
    queues.send("work", ["old"])
    old = queues.receive("work", 1, 60)
    queues.delete("work", old)
    queues.send("work", ["new"])
    queues.receive("work", 1, 0.05)
    queues.delete("work", old)
    assert bodies(queues.receive("work", 1, 60, wait=30)) == ["new"]


def test_a_delayed_message_comes_when_it_is_due(queues):
    queues.send("work", ["late"], delay=base.MAX_DELAY_SECONDS)
    queues.send("work", ["soon"], delay=0.1)
    assert bodies(queues.receive("work", 32, 60, wait=30)) == ["soon"]


def test_racing_receivers_get_each_message_once(queues):
    sent = [f"{n:02}" for n in range(60)]
    queues.send("work", sent)

    def drain(_):
        return [message for batch in iter(lambda: queues.receive("work", 4, 600), []) for message in batch]

    with ThreadPoolExecutor(4) as pool:
        assert bodies(message for taken in pool.map(drain, range(4)) for message in taken) == sent


def test_what_azure_would_refuse_is_refused(queues):
    for queue, body, delay in [
        *((name, "a", 0) for name in ["", "Work", "a_b", "a--b", "a-", "a/b", "q" * 41]),
        ("work", "é" * (base.MAX_MESSAGE_BYTES // 2 + 1), 0),
        ("work", "\x00", 0),
        ("work", "a", base.MAX_DELAY_SECONDS + 1),
    ]:
        with pytest.raises(Permanent):
            queues.send(queue, ["fine", body], delay)
    for limit in 0, 33:
        with pytest.raises(Permanent):
            queues.receive("work", limit, 60)
    assert queues.receive("work", 32, 60) == []
