"""Exits while daemon threads allocate from deep stacks, whose frames Python then frees under them."""

import ctypes
import threading

import driver


def work(depth, started):
    if depth:
        return work(depth - 1, started)
    while True:
        driver.cuda.cuMemFree_v2(ctypes.c_uint64(driver.allocate(256)))
        started.set()


driver.start()
for _ in range(4):
    event = threading.Event()
    threading.Thread(target=work, args=(300, event), daemon=True).start()
    event.wait()
