"""Three workers from multiprocessing each take memory through the driver API. The argument is the start method."""

import multiprocessing
import sys

import driver


def take(mebibytes):
    driver.allocate(mebibytes << 20)


if __name__ == "__main__":
    workers = [multiprocessing.get_context(sys.argv[1]).Process(target=take, args=(n,)) for n in (1, 2, 4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(max(abs(worker.exitcode) for worker in workers))
