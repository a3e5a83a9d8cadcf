"""File objects over ranged reads and block uploads, each in bounded memory."""

import io
import uuid
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from taskmaster.model.errors import Permanent

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

BLOCK_BYTES = 8 * 1024 * 1024
_BLOCKS_IN_FLIGHT = 3
_MAX_BLOCKS = 50_000
_LEAST_READ_BYTES = 256 * 1024


class RangeReader(io.RawIOBase):
    """Reads ever further ahead while reading is sequential, and little after a jump."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._fetch = fetch
        self._position = 0
        self._window = memoryview(b"")
        self._window_start = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("Cannot seek to before the start of a file")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        into = memoryview(buffer).cast("B")
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._window_start < len(self._window):
            self._move_window(len(into))
        part = self._window[self._position - self._window_start :][: len(into)]
        into[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _move_window(self, wanted: int) -> None:
        sequential = self._position == self._window_start + len(self._window)
        length = min(max(wanted, _LEAST_READ_BYTES, 4 * len(self._window) * sequential), BLOCK_BYTES)
        # Near the end it reaches back instead, as Parquet and zip readers are about to.
        start = max(min(self._position, self._size - _LEAST_READ_BYTES), 0)
        self._window = memoryview(self._fetch(start, min(length, self._size - start)))
        self._window_start = start


class BlockWriter(io.BufferedIOBase):
    """Uploads full blocks while the producer goes on. Closing it commits nothing."""

    def __init__(self, stage: Callable[[str, bytes], object]) -> None:
        self.block_ids: list[str] = []
        self.unsent = bytearray()
        self._stage = stage
        self._writer_id = uuid.uuid4().hex
        self._uploads: deque[Future[object]] = deque()
        self._pool = ThreadPoolExecutor(_BLOCKS_IN_FLIGHT, "blob-upload")

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return len(self.block_ids) * BLOCK_BYTES + len(self.unsent)

    def write(self, buffer: "ReadableBuffer") -> int:
        if self.closed:
            raise ValueError("Cannot write to a closed file")
        data = memoryview(buffer).cast("B")
        size = len(data)
        while data:
            room = BLOCK_BYTES - len(self.unsent)
            self.unsent += data[:room]
            data = data[room:]
            if len(self.unsent) == BLOCK_BYTES:
                self._send_block()
        return size

    def finish(self) -> None:
        """Sends the rest as a last block, and waits for every block."""
        if self.unsent:
            self._send_block()
        self._wait(leaving=0)

    def stop(self) -> None:
        self.close()
        self._pool.shutdown(cancel_futures=True)

    def _send_block(self) -> None:
        if len(self.block_ids) == _MAX_BLOCKS:
            raise Permanent(f"One file in Azure Storage can hold {_MAX_BLOCKS * BLOCK_BYTES // 10**9} GB.")
        self._wait(leaving=_BLOCKS_IN_FLIGHT - 1)
        self.block_ids.append(f"{self._writer_id}{len(self.block_ids):05}")
        self._uploads.append(self._pool.submit(self._stage, self.block_ids[-1], bytes(self.unsent)))
        self.unsent.clear()

    def _wait(self, leaving: int) -> None:
        while len(self._uploads) > leaving:
            self._uploads[0].result()  # A failed upload stays, so the file can never be committed.
            self._uploads.popleft()
