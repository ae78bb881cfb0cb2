"""Makes torch.compile write Triton kernels for CPU tensors, as if for an H100."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch._dynamo.device_interface import CpuInterface
from torch._inductor import config
from torch._inductor.runtime import hints, triton_helpers
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

from lockstep.cuda_stand_in import PROPERTIES, answering, replaced


@contextlib.contextmanager
def writing_triton() -> Iterator[None]:
    gpu = hints.DeviceProperties(
        type="cuda",
        index=0,
        multi_processor_count=PROPERTIES.multi_processor_count,
        cc=10 * PROPERTIES.major + PROPERTIES.minor,
        major=PROPERTIES.major,
        regs_per_multiprocessor=PROPERTIES.regs_per_multiprocessor,
        max_threads_per_multi_processor=PROPERTIES.max_threads_per_multi_processor,
        max_threads_per_block=PROPERTIES.max_threads_per_block,
        warp_size=PROPERTIES.warp_size,
    )
    answers: list[tuple[Any, str, Any]] = [
        (hints.DeviceProperties, "create", gpu),
        (triton_helpers, "set_driver_to_cpu", None),
        (triton_helpers, "set_driver_to_gpu", None),
        (CpuInterface, "exchange_device", 0),
        (CpuInterface, "maybe_exchange_device", 0),
        (CachingAutotuner, "get_device_interface", CpuInterface),
        (CachingAutotuner, "bench", 1.0),
    ]
    settings = {
        "cpu_backend": "triton",
        "use_static_cuda_launcher": False,
        "compile_threads": 1,  # other processes would lack these changes
        "force_disable_caches": True,
    }
    with config.patch(settings), contextlib.ExitStack() as undo:
        for owner, name, answer in answers:
            undo.enter_context(replaced(owner, name, answering(answer)))
        undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "dynamo_pgo force disabled")  # by these settings
        # What was compiled outside must not run inside, nor the other way round.
        torch.compiler.reset()
        undo.callback(torch.compiler.reset)
        yield
