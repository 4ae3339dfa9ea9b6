"""memtally.measure(), in a plain interpreter and under memtally run."""

import textwrap

import pytest
from conftest import COMMAND, on_fake, on_gpu, wait_for

START = """
import memtally, torch
MIB = 1 << 20
def take(mib):
    return torch.empty(mib * MIB, dtype=torch.uint8, device="cuda")
def figures(change):
    return change.peak_increase_bytes / MIB, change.net_bytes / MIB
"""
WAYS = {"plain": (), "run": (COMMAND, "run", "-q", "--"), "direct": (COMMAND, "run", "-q", "--capture=direct", "--")}


def check(here, script, *arguments, **variables):
    return here.python(START + textwrap.dedent(script), *arguments, **variables)


@pytest.mark.parametrize("way", WAYS)
def test_figures_are_pytorchs_also_where_earlier_tensors_are_freed(here, way):
    check(here, """
        earlier, other = take(40), take(24)
        before, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
        torch.cuda.reset_peak_memory_stats()
        with memtally.measure() as m:
            del earlier
            torch.cuda.empty_cache()
            kept = torch.empty(100 * MIB, dtype=torch.uint8, device="cuda")
            torch.empty(30 * MIB, dtype=torch.uint8, device="cuda")
        assert m.in_use.peak_increase_bytes == torch.cuda.max_memory_allocated() - before == 90 * MIB, m
        assert m.in_use.net_bytes == torch.cuda.memory_allocated() - before == 60 * MIB
        assert m.allocated.net_bytes == torch.cuda.memory_reserved() - reserved == 90 * MIB, m
        assert m.footprint.net_bytes >= 90 * MIB and m.pinned.net_bytes == 0
        assert figures(m.devices[0].in_use) == (90, 60)
        sites = [(site.location.split(",")[0], site.bytes / MIB, site.net_bytes / MIB) for site in m.in_use.sites]
        assert sites[:2] == [("job.py:14 in <module>", 100, 100), ("job.py:15 in <module>", 30, 0)], sites
        assert all(site.feeds_cache for site in m.allocated.sites) and m.allocated.sites
        assert "job.py:14" in str(m)
    """, WAYS[way])
    assert not list((here.folder / "tmp").glob("memtally*"))


def test_measurements_nest_and_survive_an_exception(here):
    check(here, """
        take(2)
        try:
            with memtally.measure() as outer:
                first = take(20)
                with memtally.measure() as inner:
                    second = take(30)
                    del first
                    assert inner.in_use.net_bytes is None
                    raise KeyError
        except KeyError:
            assert (figures(outer.in_use), figures(inner.in_use)) == ((50, 30), (30, 10))
        with memtally.measure() as idle:
            pass
        assert figures(idle.in_use) == figures(idle.allocated) == (0, 0) and idle.in_use.sites == []
    """)


def test_cuda_may_start_within_the_block_and_children_are_left_alone(here):
    check(here, """
        import os, subprocess, sys
        with memtally.measure() as before_cuda:
            pass
        assert before_cuda.in_use.net_bytes is None and "not started CUDA" in before_cuda.why_unknown
        with memtally.measure() as m:
            subprocess.run([sys.executable, "-c", "import driver; driver.allocate(1)"], check=True)
            kept = take(20)
        assert figures(m.in_use) == (20, 20) and m.footprint.net_bytes > 100 * MIB
        assert "INJECTION" not in subprocess.check_output("env", text=True)
        assert not [name for name in os.listdir() if ".db" in name]
    """)


def test_other_threads_and_plain_allocations_count(here):
    here.python("""
        import ctypes, threading, driver, memtally
        earlier = driver.allocate(3 << 20)
        with memtally.measure() as m:
            assert driver.cuda.cuMemFree_v2(ctypes.c_uint64(earlier)) == 0
            thread = threading.Thread(target=driver.allocate, args=[5 << 20])
            thread.start()
            thread.join()
        assert (m.allocated.peak_increase_bytes, m.allocated.net_bytes) == (2 << 20, 2 << 20), m
        assert m.in_use.peak_increase_bytes is None
    """)


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_cupys_arrays_are_in_use(here, is_imported_first):
    here.python(f"""
        import memtally
        if {is_imported_first}:
            import cupy
            earlier = cupy.empty(1 << 20, cupy.uint8)
        with memtally.measure() as m:
            import cupy
            earlier = None
            kept = cupy.empty(4 << 20, cupy.uint8)
        assert m.in_use.net_bytes == (4 - {is_imported_first}) << 20, m
    """)


@on_fake
def test_a_random_run_equals_the_counters_in_every_stretch(here):
    check(here, """
        import random
        random.seed(20)
        held = [take(random.randint(1, 9)) for _ in range(30)]
        for _ in range(200):
            before = torch.cuda.memory_allocated()
            torch.cuda.reset_peak_memory_stats()
            with memtally.measure() as m:
                for _ in range(random.randrange(8)):
                    held[random.randrange(30)] = random.choice([None, take(random.randint(1, 9))])
            assert m.in_use.peak_increase_bytes == torch.cuda.max_memory_allocated() - before
            assert m.in_use.net_bytes == torch.cuda.memory_allocated() - before
    """)


@on_fake
@pytest.mark.parametrize("variables, reason", [({"MEMTALLY_CUPTI": "/gone"}, "MEMTALLY_CUPTI"),
                                               ({"CUDA_INJECTION64_PATH": "/other.so"}, None)])
def test_what_keeps_it_from_measuring_is_named(here, variables, reason):
    check(here, f"""
        if {reason!r}:
            take(2)
        with memtally.measure() as m:
            take(2)
        assert {reason or "under another tool"!r} in m.why_unknown and m.allocated.net_bytes is None, m.why_unknown
    """, **variables)


@on_fake
def test_a_forked_child_neither_measures_nor_removes_the_recording(here):
    check(here, """
        import os, sys
        with memtally.measure() as m:
            kept = take(2)
        if os.fork() == 0:
            with memtally.measure() as in_child:
                pass
            sys.exit("forked" not in in_child.why_unknown)
        assert os.wait()[1] == 0 and m.in_use.sites[0].net_bytes == 2 * MIB
    """)
    assert not list((here.folder / "tmp").iterdir())


@on_fake
def test_workers_return_measurements_and_leave_no_files(here):
    check(here, """
        import multiprocessing
        def work(mib):
            with memtally.measure() as m:
                take(mib)
            return m
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert [m.own.sites[0].bytes / MIB for m in pool.map(work, [2, 4])] == [2, 4]
    """)
    wait_for(lambda: not list((here.folder / "tmp").glob("memtally*")))


@on_gpu
@pytest.mark.parametrize("settings", ["", "expandable_segments:True"])
def test_training_steps_equal_pytorchs_counters(here, settings):
    print(check(here, """
        model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(256, 4, batch_first=True), 4).cuda()
        optimizer = torch.optim.AdamW(model.parameters())
        model(torch.randn(64, 128, 256, device="cuda")).sum().backward()
        for step in range(4):
            before = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
            torch.cuda.reset_peak_memory_stats()
            with memtally.measure() as m:
                optimizer.zero_grad()
                torch.cuda.empty_cache()
                model(torch.randn(48 + 16 * step, 128, 256, device="cuda")).square().mean().backward()
                optimizer.step()
            print(m)
            assert m.in_use.peak_increase_bytes == torch.cuda.max_memory_allocated() - before[0]
            assert m.in_use.net_bytes == torch.cuda.memory_allocated() - before[0]
            assert m.allocated.peak_increase_bytes == torch.cuda.max_memory_reserved() - before[1]
            assert m.allocated.net_bytes == torch.cuda.memory_reserved() - before[1]
            assert figures(m.own) == figures(m.in_use)
    """, PYTORCH_CUDA_ALLOC_CONF=settings))


@on_gpu
def test_jax_equals_its_own_counter(here):
    here.python("""
        import jax, memtally
        def in_use():
            return jax.devices()[0].memory_stats()["bytes_in_use"]
        earlier = jax.numpy.ones(1 << 20).block_until_ready()
        before = in_use()
        with memtally.measure() as m:
            earlier.delete()
            kept = jax.numpy.ones(4 << 20).block_until_ready()
        assert m.in_use.net_bytes == in_use() - before > 0, m
    """, XLA_PYTHON_CLIENT_MEM_FRACTION="0.02")
