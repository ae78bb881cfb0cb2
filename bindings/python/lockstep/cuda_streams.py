"""torch.cuda's streams, events and meters, for cuda_stand_in.

All work has ended when its call returns, whatever stream it was given to. That is one order that a
GPU allows, so a right program gives its results, and a missing wait goes unseen.
"""

import contextlib
import itertools
import math
import threading
from collections.abc import Callable
from typing import Any, Self

from lockstep.errors import Unavailable

UNWATCHED = "Work on its own streams ran in order, so a missing wait between them goes unseen"
# NaN fails every comparison, so no claim about time or memory holds.
_METERS = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")


class Stream:
    """As `torch.cuda.Stream`."""

    _handles = itertools.count()
    switches = 0  # how often any but the default stream became the current one

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.cuda_stream = self.stream_id = next(self._handles)
        self.priority = priority

    @property
    def device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, 0

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def wait_event(self, event: "Event") -> None:
        pass

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def __enter__(self) -> Self:
        _current.earlier.append(_current.stream)
        _set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.stream = _current.earlier.pop()


class _ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: Any = None) -> None:
        super().__init__()
        self.cuda_stream = stream_ptr


class Event:
    """As `torch.cuda.Event`."""

    def __init__(self, enable_timing: bool = False, *_: bool, **__: bool) -> None:
        self.enable_timing = enable_timing
        self._is_recorded = False

    def record(self, stream: Stream | None = None) -> None:
        self._is_recorded = True

    def wait(self, stream: Stream | None = None) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, end_event: "Event") -> float:
        if not all(each.enable_timing and each._is_recorded for each in (self, end_event)):
            raise ValueError("elapsed_time needs two recorded events with enable_timing=True")
        return math.nan


_DEFAULT = Stream()


class _Current(threading.local):
    def __init__(self) -> None:
        self.stream = _DEFAULT
        self.earlier: list[Stream] = []  # of the `with` blocks that are open


_current = _Current()


def _set_stream(stream: Stream) -> None:
    _current.stream = stream
    Stream.switches += stream is not _DEFAULT


def note_launch_on(stream: Any) -> None:
    """cuTile names a launch's stream, which need not be the current one."""
    Stream.switches += getattr(stream, "cuda_stream", stream) not in (0, None)


class _RefusedGraph:
    def __init__(self, *_: Any, **__: Any) -> None:
        raise Unavailable("a CUDA graph needs a GPU: here, work runs when it is launched")


def stand_ins() -> dict[str, Callable[..., Any]]:
    """By their names in torch.cuda."""
    return {
        "Stream": Stream,
        "Event": Event,
        "stream": lambda stream: stream or contextlib.nullcontext(),
        "ExternalStream": _ExternalStream,
        "set_stream": _set_stream,
        "current_stream": lambda device=None: _current.stream,
        "default_stream": lambda device=None: _DEFAULT,
        **dict.fromkeys(("CUDAGraph", "graph", "make_graphed_callables"), _RefusedGraph),
        **dict.fromkeys(_METERS, lambda device=None: math.nan),
    }
