"""The pytest plugin, on suites of its own."""

import importlib.metadata
import re
import sys

import pytest
from conftest import on_fake, on_gpu

SUITE = """
import driver, pytest, torch
kept = []
def take(mib):
    return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")

@pytest.mark.no_gpu_leak
@pytest.mark.limit_gpu_memory("30MiB")
def test_pays_for_context_and_workspace():
    tensor = take(20)
    torch.cuda.current_blas_handle()

@pytest.mark.limit_gpu_memory("0.1 GiB")
def test_over_limit():
    small = take(20)
    large = torch.empty(200 << 20, dtype=torch.uint8, device="cuda")

@pytest.mark.no_gpu_leak
def test_leaks():
    kept.append(torch.empty(24 << 20, dtype=torch.uint8, device="cuda"))

@pytest.mark.no_gpu_leak
def test_leaks_outside_pytorch():
    driver.allocate(4 << 20)

@pytest.mark.no_gpu_leak
def test_makes_a_cycle():
    cycle = [take(300)]
    cycle.append(cycle)

@pytest.fixture(scope="session")
def weights():
    return take(50)

@pytest.mark.no_gpu_leak
@pytest.mark.limit_gpu_memory(20 << 20)
def test_uses_a_fixture(weights):
    take(20)

@pytest.mark.xfail(strict=True)
@pytest.mark.no_gpu_leak
def test_known_leak():
    kept.append(take(2))

def test_unmarked():
    kept.append(take(400))
"""


def run_suite(here, suite, *arguments, status=1, **variables):
    here.write("test_suite.py", suite)
    is_installed = any(each.name == "memtally" for each in importlib.metadata.distributions())
    plugin = [] if is_installed else ["-p", "memtally.pytest_plugin"]
    return here.run(sys.executable, "-m", "pytest", "-q", "--strict-markers", *plugin, *arguments, status=status,
                    **variables).stdout


def failed_in(output):
    return set(re.findall(r"^FAILED test_suite.py::(\w+)", output, re.MULTILINE))


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_the_right_tests_fail_with_their_lines_and_the_hungriest_are_listed(here, workers):
    output = run_suite(here, SUITE, "--memtally", *workers)
    assert failed_in(output) == {"test_over_limit", "test_leaks", "test_leaks_outside_pytorch"}, output
    assert "3 failed, 4 passed, 1 xfailed" in output
    assert "took 220.0 MiB of GPU memory at its peak, which is 117.6 MiB over its limit of 102.4 MiB" in output
    assert "200.0 MiB in 1 block  test_suite.py:15 in test_over_limit" in output
    assert "24.0 MiB in 1 block  test_suite.py:19 in test_leaks" in output
    listed = re.findall(r"^ +([\d.]+) MiB  test_suite.py::(\w+)", output, re.MULTILINE)
    assert listed[:3] == [("400.0", "test_unmarked"), ("300.0", "test_makes_a_cycle"), ("220.0", "test_over_limit")]


def test_a_workspace_does_not_hide_the_peak_before_it(here):
    output = run_suite(here, """
        import pytest, torch
        @pytest.mark.limit_gpu_memory("90MiB")
        def test_first():
            torch.empty(100 << 20, dtype=torch.uint8, device="cuda")
            tensor = torch.empty(80 << 20, dtype=torch.uint8, device="cuda")
            torch.cuda.current_blas_handle()
    """)
    assert "took 100.0 MiB" in output


@on_gpu
def test_the_libraries_of_a_first_training_step_are_no_leak(here):
    run_suite(here, """
        import pytest, torch
        pytestmark = pytest.mark.no_gpu_leak
        def test_convolution():
            torch.nn.Conv2d(3, 8, 3).cuda()(torch.randn(4, 3, 32, 32, device="cuda")).sum().backward()
        @pytest.mark.limit_gpu_memory("8MiB")
        def test_transformer():
            layer = torch.nn.TransformerEncoderLayer(64, 4, 128).cuda()
            layer(torch.randn(8, 4, 64, device="cuda")).sum().backward()
            torch.optim.AdamW(layer.parameters()).step()
        def test_half_precision():
            torch.nn.Linear(256, 256).cuda().half()(torch.randn(64, 256, device="cuda").half())
        def test_solver_and_fft():
            torch.fft.fft(torch.linalg.inv(torch.randn(100, 100, device="cuda")))
        def test_cupy():
            import cupy
            cupy.ones((64, 64)) @ cupy.ones((64, 64))
    """, status=0)


@on_fake
def test_without_a_gpu_the_marks_say_that_nothing_was_measured(here):
    suite = """
        import pytest
        @pytest.mark.no_gpu_leak
        @pytest.mark.limit_gpu_memory("1GiB")
        def test_on_the_cpu():
            pass
    """
    output = run_suite(here, suite, status=0, LD_LIBRARY_PATH="")
    assert "For 1 marked test nothing was measured, since this process has not started CUDA, or has no GPU." in output
    assert "limit_gpu_memory: '1,5GB'" in run_suite(here, suite.replace("1GiB", "1,5GB"), LD_LIBRARY_PATH="")


@on_fake
def test_a_suite_without_marks_is_left_alone(here):
    output = run_suite(here, """
        def test_plain():
            assert "libmemtally" not in open("/proc/self/maps").read()
    """, status=0)
    assert "GPU" not in output


def test_tensors_and_plain_blocks_count_together_whatever_ran_before(here):
    suite = """
        import ctypes, cupy, driver, pytest, torch, unittest
        def take(mib):
            return torch.empty(mib << 20, dtype=torch.uint8, device="cuda")
        def take_and_free(mib):
            driver.cuda.cuMemFree_v2(ctypes.c_uint64(driver.allocate(mib << 20)))
        state = {}

        def test_warm():
            take(400)

        @pytest.mark.limit_gpu_memory("100MiB")
        def test_plain_peak_first():
            take_and_free(110)
            take(50), take(44)
            take(96)

        def test_both_at_once(request, limited):
            tensor = take(80)
            take_and_free(80)

        @pytest.fixture
        def limited(request):
            request.applymarker(pytest.mark.limit_gpu_memory("100MiB"))
            state["weights"] = take(20)

        @pytest.mark.no_gpu_leak
        def test_replaces_a_tensor(limited):
            state["weights"] = take(20)

        @pytest.mark.no_gpu_leak
        def test_fills_cupys_pool():
            cupy.empty(9 << 20, cupy.uint8)

        @pytest.mark.no_gpu_leak
        @pytest.mark.limit_gpu_memory("10MiB")
        class TestOldStyle(unittest.TestCase):
            def setUp(self):
                self.model = take(20)
            def test_small(self):
                with self.subTest():
                    take(2)
            def test_large(self):
                take(12)
    """
    for chosen in ("test", "not warm"):
        output = run_suite(here, suite, "-k", chosen)
        assert failed_in(output) == {"test_plain_peak_first", "test_both_at_once", "TestOldStyle"}, output
        assert re.findall(r"^The test took (\S+ MiB)", output, re.MULTILINE) == ["110.0 MiB", "160.0 MiB", "12.0 MiB"]
        assert "nothing was measured" not in output
