"""Lets PyTorch code that was written for a GPU run on the CPU, for lockstep.triton."""

import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._device import DeviceContext, _device_constructors

from lockstep import cuda_autocast, cuda_streams

# PyTorch lists its factories at the first need, and must list its own, not those from here.
_device_constructors()

# An H100's. A kernel that launches a program for each multiprocessor gets the real count.
PROPERTIES = types.SimpleNamespace(
    name="NVIDIA H100 (Lockstep's model)",
    major=9,
    minor=0,
    multi_processor_count=132,
    total_memory=80 << 30,
    L2_cache_size=50 << 20,
    warp_size=32,
    regs_per_multiprocessor=65536,
    max_threads_per_block=1024,
    max_threads_per_multi_processor=2048,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_multiprocessor=228 << 10,
)

_UNINITIALIZED = ("empty", "empty_like", "empty_strided")
_FACTORIES = (
    *_UNINITIALIZED,
    *("zeros", "ones", "full", "rand", "randn", "randint"),
    *("zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "randint_like"),
    *("tensor", "scalar_tensor", "arange", "linspace", "logspace", "eye"),
    *("randperm", "normal", "tril_indices", "triu_indices", "set_default_device", "load"),
)
_METHODS = ("new_empty", "new_zeros", "new_ones", "new_full", "new_tensor")
_OF_ACCELERATOR = {
    "is_available": True,
    "device_count": 1,
    "current_accelerator": torch.device("cuda"),
    "current_device_index": 0,
    "synchronize": None,
    "empty_cache": None,
}


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    missing = object()
    before = vars(owner).get(name, missing)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is missing:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


def is_called_by_user() -> bool:
    """Whether the function that asks was called from outside the libraries here."""
    module = sys._getframe(2).f_globals.get("__name__") or "triton"  # its generated code has none
    return module.partition(".")[0] not in ("lockstep", "torch", "torch_mlir", "triton")


class _Gpu(str):
    """The user's code takes it for torch.device("cuda:0"), which allows no subclass. PyTorch's own
    C++ reads the string, and that is "cpu"."""

    type = "cuda"
    index = 0  # type: ignore[assignment]
    __class__ = torch.device  # type: ignore[assignment]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, torch.device) and other.type == "cuda"

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(torch.device("cuda", 0))

    def __str__(self) -> str:
        return "cuda:0"

    def __repr__(self) -> str:
        return repr(torch.device("cuda", 0))

    def __reduce_ex__(self, protocol: object) -> str:
        return "_GPU"

    def __enter__(self) -> "_Gpu":
        return self

    def __exit__(self, *_: object) -> None:
        pass


_GPU = _Gpu("cpu")
_shown_cpu: list[Any] = [torch.device("cpu")]  # the last is how the user's code sees the CPU


def shown_cpu() -> Any:
    return _shown_cpu[-1]


def _device_of(tensor: torch.Tensor, *, for_user: bool) -> Any:
    device = torch._C.TensorBase.device.__get__(tensor)
    return shown_cpu() if for_user and device.type == "cpu" else device


@contextlib.contextmanager
def noting_device_questions(asked: Callable[[], None]) -> Iterator[None]:
    """Code that asks these may take its path for the CPU."""

    def noting(name: str) -> property:
        def answer(tensor: torch.Tensor) -> Any:
            if for_user := is_called_by_user():
                asked()
            if name == "device":
                return _device_of(tensor, for_user=for_user)
            return getattr(torch._C.TensorBase, name).__get__(tensor)

        return property(answer)

    with (
        replaced(torch.Tensor, "device", noting("device")),
        replaced(torch.Tensor, "is_cpu", noting("is_cpu")),
    ):
        yield


def _poisoning(make: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make)
    def poisoned(*arguments: Any, **keywords: Any) -> Any:
        made = make(*arguments, **keywords)
        is_plain = type(made) is torch.Tensor and made.is_cpu and made.layout == torch.strided
        is_traced = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
        if is_plain and not is_traced and keywords.get("out") is None:
            made.untyped_storage().fill_(0xFF)  # a NaN in every float format
        return made

    return poisoned


@contextlib.contextmanager
def poisoned_allocations() -> Iterator[None]:
    """An element that no kernel wrote then shows, whatever the allocator had there before."""
    makers = [*((torch, name) for name in _UNINITIALIZED), (torch.Tensor, "new_empty")]
    with contextlib.ExitStack() as undo:
        for owner, name in makers:
            undo.enter_context(replaced(owner, name, _poisoning(getattr(owner, name))))
        yield


def _on_cpu(value: Any) -> Any:
    is_cuda = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "cpu" if is_cuda else value


def _redirecting(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def redirected(*arguments: Any, **keywords: Any) -> Any:
        for name in keywords.keys() & {"device", "map_location"}:
            device = keywords[name]
            keywords[name] = "cpu" if isinstance(device, int) else _on_cpu(device)
        keywords.pop("pin_memory", None)
        moved = [_on_cpu(argument) for argument in arguments]
        return function(*moved, **keywords)

    return redirected


def _moved(tensor: torch.Tensor, *arguments: Any, **keywords: Any) -> torch.Tensor:
    """It may have been there already, and then a copy would take a leaf's gradient away."""
    return tensor if tensor.requires_grad else tensor.clone()


def _crosses_over(tensor: torch.Tensor, target: Any, *, for_user: bool) -> bool:
    """Whether taking it to `target` may be a copy between the host and the GPU. If the two shared
    memory here, a test of a kernel that works in place would compare its result with itself."""
    if target is _GPU:  # as in x.to(y.device), where only NumPy's memory is known to be the host's
        is_plain = type(tensor) is torch.Tensor and torch._C._has_storage(tensor)
        return for_user and is_plain and not tensor.untyped_storage().resizable()
    return _on_cpu(target) is not target or (for_user and isinstance(target, str | torch.device))


def _converted(tensor: torch.Tensor, *arguments: Any, **keywords: Any) -> torch.Tensor:
    if arguments and type(arguments[0]) is int:  # a GPU's number
        arguments = ("cuda", *arguments[1:])
    result: torch.Tensor = _redirecting(torch._C.TensorBase.to)(tensor, *arguments, **keywords)
    targets = (*arguments, keywords.get("device"))
    for_user = is_called_by_user()
    moves = result is tensor and any(_crosses_over(tensor, to, for_user=for_user) for to in targets)
    return _moved(tensor) if moves else result


def _uploading(wrap: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """For the factories that may share the memory of their argument."""

    @functools.wraps(wrap)
    def uploaded(*arguments: Any, **keywords: Any) -> torch.Tensor:
        made: torch.Tensor = _redirecting(wrap)(*arguments, **keywords)
        moves = _crosses_over(made, keywords.get("device"), for_user=is_called_by_user())
        return _moved(made) if moves else made

    return uploaded


def answering(answer: Any) -> Callable[..., Any]:
    return lambda *arguments, **keywords: answer


def _for_user(owner: Any, name: str, answer: Any) -> tuple[Any, str, Any]:
    """A change by which the user's code gets this answer, and the libraries PyTorch's own."""
    own = getattr(owner, name, None)

    def function(*arguments: Any, **keywords: Any) -> Any:
        return answer if is_called_by_user() or not own else own(*arguments, **keywords)

    return owner, name, function


class _Device(contextlib.nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()


class _GeneratorMaker(type):
    """What it makes are PyTorch's own generators, and those count as its instances."""

    def __call__(cls, device: Any = "cpu") -> torch.Generator:
        return torch._C.Generator(_on_cpu(device))

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, torch._C.Generator)


@contextlib.contextmanager
def cpu_as_cuda() -> Iterator[None]:
    answers = {
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (PROPERTIES.total_memory, PROPERTIES.total_memory),
        "reset_peak_memory_stats": None,
        "current_device": 0,
        "get_device_capability": (PROPERTIES.major, PROPERTIES.minor),
        "get_device_name": PROPERTIES.name,
        "get_device_properties": PROPERTIES,
        "set_device": None,
        "synchronize": None,
        "empty_cache": None,
        "_sleep": None,
    }
    generator = torch.default_generator  # draws for both devices
    allow_math_attention = torch._C._set_sdp_use_math
    changes: list[tuple[Any, str, Any]] = [
        *((torch.cuda, name, answering(answer)) for name, answer in answers.items()),
        *((torch.cuda, name, each) for name, each in cuda_streams.stand_ins().items()),
        (torch.Tensor, "record_stream", answering(None)),
        *((torch, name, _redirecting(getattr(torch, name))) for name in _FACTORIES),
        *((torch, name, _uploading(getattr(torch, name))) for name in ("as_tensor", "asarray")),
        *((torch.Tensor, name, _redirecting(getattr(torch.Tensor, name))) for name in _METHODS),
        # PyTorch itself must know better, or it would start CUDA.
        (torch.cuda, "is_available", lambda: is_called_by_user()),
        (torch.cuda, "device_count", lambda: int(is_called_by_user())),
        *((torch.cuda, name, _Device) for name in ("device", "device_of", "_DeviceGuard")),
        (torch.cuda, "manual_seed", lambda seed: generator.manual_seed(int(seed))),
        (torch.cuda, "manual_seed_all", lambda seed: generator.manual_seed(int(seed))),
        (torch.cuda, "get_rng_state", lambda device=None: generator.get_state()),
        (torch.cuda, "set_rng_state", lambda state, device=None: generator.set_state(state)),
        # The CPU lacks most of the backends that sdpa_kernel may choose.
        (torch._C, "_set_sdp_use_math", lambda enabled: allow_math_attention(True)),
        (torch, "Generator", _GeneratorMaker("Generator", (), {})),
        (DeviceContext, "__init__", _redirecting(DeviceContext.__init__)),
        (torch.Tensor, "pin_memory", _moved),
        (torch.Tensor, "cuda", _moved),
        (torch.Tensor, "cpu", _moved),
        (torch.Tensor, "to", _converted),
        (torch.Tensor, "is_cuda", property(lambda tensor: tensor.is_cpu and is_called_by_user())),
        _for_user(torch.Tensor, "get_device", 0),
        *(_for_user(torch.accelerator, *each) for each in _OF_ACCELERATOR.items()),
        (torch.Tensor, "device", property(lambda t: _device_of(t, for_user=is_called_by_user()))),
    ]
    with contextlib.ExitStack() as undo:
        _shown_cpu.append(_GPU)
        undo.callback(_shown_cpu.pop)
        changes += undo.enter_context(cuda_autocast.stand_ins())
        for change in changes:
            undo.enter_context(replaced(*change))
        yield
