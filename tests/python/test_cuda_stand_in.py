"""What PyTorch's CUDA interface does under simulate()."""

import copy
import functools
import math

import pytest

import lockstep

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
ops = pytest.importorskip("triton_ops")
attention = torch.nn.functional.scaled_dot_product_attention
MASK = torch.arange(50) > 10


def test_all_is_as_before_afterwards():
    def state():
        return torch.empty, torch.cuda.is_available(), torch.ones(1).is_cuda, triton.Config

    before = state()
    with lockstep.triton.simulate():
        assert torch.empty(3, device="cuda").isnan().all()
    assert state() == before


def test_the_usual_ways_to_ask_for_a_gpu():
    with lockstep.triton.simulate(), torch.random.fork_rng():
        generator = torch.Generator(device="cuda").manual_seed(1)
        assert isinstance(generator, torch.Generator) and torch.cuda.device_count() == 1
        with torch.device("cuda"):
            x = torch.randn(1000, generator=generator)
        y = x.pin_memory().to(torch.cuda.current_device())
        with torch.cuda.device_of(x):
            assert math.isnan(triton.testing.do_bench(lambda: y.copy_(ops.add(x, y))))
        torch.cuda.current_stream().synchronize()
    assert torch.equal(y, 2 * x)


def test_a_tensor_says_that_it_is_on_the_gpu(tmp_path):
    with lockstep.triton.simulate():
        device = triton.runtime.driver.active.get_active_torch_device()
        x = torch.ones(3, device=device, pin_memory=True)
        assert (x.device.type, x.device.index, f"{x.device}") == ("cuda", 0, "cuda:0")
        assert isinstance(x.device, torch.device) and copy.deepcopy(device) == x.device
        assert torch.device("cuda:0") == x.device != torch.device("cpu")
        assert x.to(device) is x and torch.nn.Linear(3, 2, device=device).to(device)(x).is_cuda
        assert torch.empty(1, device="meta").device.type == "meta"
        torch.save(x, tmp_path / "x")
        assert torch.equal(torch.load(tmp_path / "x", map_location=device), x)
        assert torch.testing.make_tensor(3, dtype=x.dtype, device=device).is_cuda
    assert x.device.type == "cpu"


def test_the_host_and_the_gpu_share_no_memory():
    with lockstep.triton.simulate():
        x, array = torch.ones(3, device="cuda"), torch.ones(3).numpy()
        copies = [
            *(x.cpu(), x.to("cpu"), x.to(device=torch.device("cpu"))),
            *(torch.as_tensor(array, device="cuda"), torch.asarray(array, device=x.device)),
            torch.from_numpy(array).to(x.device),
        ]
        x += 1
        array += 1
        assert [each.tolist() for each in copies] == [[1, 1, 1]] * 6
        assert torch.as_tensor(x, device=x.device) is x is x.to(torch.float32)


def test_the_gpus_seed_and_backends_of_attention():
    backends = torch.nn.attention
    with lockstep.triton.simulate():
        torch.cuda.manual_seed(1)
        state, first = torch.cuda.get_rng_state(), torch.randn(1, 1, 1, 8, device="cuda")
        for reset in (lambda: torch.cuda.manual_seed(1), lambda: torch.cuda.set_rng_state(state)):
            reset()
            assert torch.equal(torch.randn_like(first), first)
        with backends.sdpa_kernel(backends.SDPBackend.CUDNN_ATTENTION):
            assert torch.equal(attention(first, first, first), first)


def test_streams_run_in_order_and_nothing_is_measured():
    with lockstep.triton.simulate():
        x, side = torch.randn(1000, device="cuda"), torch.cuda.Stream()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        side.wait_event(torch.cuda.current_stream().record_event(start))
        with torch.cuda.stream(side):
            assert torch.cuda.current_stream() == side != torch.cuda.default_stream()
            y = ops.add(x, x)
            x.record_stream(side)
        with pytest.raises(ValueError, match="recorded"):
            start.elapsed_time(end)
        end.record(side)
        torch.accelerator.synchronize()
        assert torch.cuda.current_stream() == torch.cuda.default_stream()
        assert end.query() and torch.equal(y, 2 * x) and y.get_device() == 0
        assert math.isnan(start.elapsed_time(end)) and math.isnan(torch.cuda.max_memory_allocated())
        with pytest.raises(lockstep.Unavailable, match="graph"):
            torch.cuda.CUDAGraph()


def test_a_report_says_that_streams_are_not_watched():
    def on_a_side_stream(x):
        with torch.cuda.Stream():
            return -x

    check = functools.partial(
        lockstep.check, against=torch.neg, like=[MASK * 1.0], bounds="sampled"
    )
    assert "missing wait" in check(on_a_side_stream).text
    assert "missing wait" not in check(torch.neg).text


def types_under_autocast():
    wide, narrow, double = (
        torch.ones(4, 4, device="cuda", dtype=dtype)
        for dtype in (torch.float32, torch.bfloat16, torch.float64)
    )
    functional = torch.nn.functional
    results = [
        *(wide @ narrow, double @ double, functional.linear(wide, wide), narrow + narrow),
        *(narrow.softmax(1), narrow.softmax(1, dtype=torch.half), narrow.sum(), narrow**2),
        *(functional.layer_norm(narrow, (4,)), torch.einsum("ij,jk", wide, wide)),
        *(torch.atan2(narrow, narrow), torch.atan2(narrow, wide), narrow.long().sum()),
        functional.cross_entropy(narrow, narrow),  # of which only the ops inside are cast
    ]
    return [result.dtype for result in results]


def test_autocast_gives_the_types_that_it_gives_on_a_gpu():
    with lockstep.triton.simulate():
        with torch.autocast("cuda", dtype=torch.bfloat16):
            got = types_under_autocast()
            with torch.autocast("cuda", enabled=False):
                assert torch.ones(2).half().sum().dtype == torch.half
        assert torch.ones(2).half().sum().dtype == torch.half
    bf16, f16, f32, f64 = torch.bfloat16, torch.float16, torch.float32, torch.float64
    assert got == [bf16, f64, bf16, bf16, f32, f16, f32, f32, f32, bf16, bf16, f32, torch.long, f32]


def test_autocast_casts_the_inputs_of_a_custom_function():
    class Widened(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

    with lockstep.triton.simulate(), torch.autocast("cuda"):
        assert Widened.apply(torch.ones(2, 2).half()).dtype == torch.float32


def test_autocast_counts_on_both_sides_of_a_check(bounds):
    def under_autocast(function):
        def call(*tensors):
            with torch.autocast("cuda", dtype=torch.bfloat16):
                return function(*tensors).float()

        return call

    def in_bf16(q, k, v):
        return attention(q.bfloat16(), k.bfloat16(), v.bfloat16()).float()

    check = functools.partial(lockstep.check, like=list(torch.randn(3, 1, 8, 8)), bounds=bounds)
    assert check(under_autocast(attention), against=attention).verdict == "disagree"
    assert check(in_bf16, against=under_autocast(attention))
