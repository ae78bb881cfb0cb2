"""cuda beside PyTorch, eager and compiled. Each result is compared before it is timed."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from timing import kernel_path, peer, race, row, seconds

import lockstep

torch = peer("torch")
QUEUED = 10


def gelu(x: Any) -> Any:
    return torch.nn.functional.gelu(x)


MEMORY_BOUND: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "bias_gelu": lambda x, bias: gelu(x + bias),
    "row_sum": lambda x: x.sum(1),
    "column_sum": lambda x: x.sum(0),
    "full_sum": lambda x: x.sum(),
    "softmax": lambda x: x.softmax(1),
    "layernorm": lambda x, gain, bias: torch.nn.functional.layer_norm(x, gain.shape, gain, bias),
    "transpose": lambda x: x.T.contiguous(),
}


def inputs_of(name: str) -> list[Any]:
    dtypes = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
    arguments = lockstep.Kernel(kernel_path(name), "cuda").arguments
    return [torch.randn(p.shape, dtype=dtypes[p.element], device="cuda") for p in arguments]


def queued(function: Callable[..., Any], inputs: list[Any]) -> Callable[[], None]:
    def action() -> None:
        for _ in range(QUEUED):
            function(*inputs)
        torch.cuda.synchronize()

    return action


def race_torch(
    name: str, rivals: dict[str, Callable[..., Any]], only_fastest: bool = False
) -> None:
    ours, inputs = lockstep.torch.kernel(kernel_path(name)), inputs_of(name)
    expected = next(iter(rivals.values()))(*inputs).float()
    assert (ours(*inputs).float() - expected).norm() < 1e-2 * expected.norm(), f"{name} differs"
    mine, *others = race(*(queued(f, inputs) for f in (ours, *rivals.values())))
    times = sorted(zip(others, rivals, strict=True))
    for other, rival in times[:1] if only_fastest else times:
        row("cuda", name, mine / QUEUED, rival, other / QUEUED)


def race_attention(name: str, causal: bool) -> None:
    attention = torch.nn.attention

    def using(backend: Any) -> Callable[..., Any]:
        def call(*inputs: Any) -> Any:
            with attention.sdpa_kernel(backend):
                return torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=causal)

        return call

    kinds = ("FLASH_ATTENTION", "CUDNN_ATTENTION", "EFFICIENT_ATTENTION")
    rivals = {
        f"SDPA ({kind.lower()})": using(getattr(attention.SDPBackend, kind)) for kind in kinds
    }
    race_torch(name, rivals, only_fastest=True)


def print_first_results(who: str) -> None:
    """In a process of its own, whose caches are empty."""
    for name, function in MEMORY_BOUND.items():
        inputs = inputs_of(name)
        torch.cuda.synchronize()

        def first(name: str = name, function: Any = function, inputs: Any = inputs) -> None:
            ours = who == "lockstep"
            (lockstep.torch.kernel(kernel_path(name)) if ours else torch.compile(function))(*inputs)
            torch.cuda.synchronize()

        print(seconds(first))


def first_results(who: str) -> list[float]:
    with tempfile.TemporaryDirectory() as empty:
        caches = ("LOCKSTEP_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
        environment = os.environ | dict.fromkeys(caches, empty) | {"CUDA_CACHE_DISABLE": "1"}
        said = subprocess.check_output([sys.executable, __file__, who], env=environment, text=True)
    return [float(word) for word in said.split()]


def main() -> None:
    def layer(a: Any, b: Any, bias: Any, residual: Any) -> Any:
        return gelu(torch.addmm(bias, a, b)) + residual

    for name, function in (*MEMORY_BOUND.items(), ("matmul_bias_gelu_residual", layer)):
        race_torch(name, {"PyTorch eager": function, "torch.compile": torch.compile(function)})
    race_attention("attention", causal=False)
    race_attention("attention_causal", causal=True)
    firsts = zip(MEMORY_BOUND, first_results("lockstep"), first_results("torch"), strict=True)
    for name, mine, other in firsts:
        row("cuda, the first result", name, mine, "torch.compile", other, "s")


if __name__ == "__main__":
    if torch is None or not torch.cuda.is_available():
        print("\nThe GPU's kernels are not measured beside PyTorch, which has no GPU here")
    else:
        import lockstep.torch

        print_first_results(sys.argv[1]) if sys.argv[1:] else main()
