"""Spends host time between launches: running, asleep, and in a worker that is started as argument 1 says."""

import multiprocessing
import sys
import time


def decode(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(100_000))  # running


def work():
    end = time.monotonic() + 0.9
    while time.monotonic() < end:
        sum(range(100_000))  # worker


if __name__ == "__main__":
    import gpu

    gpu.launch()
    decode(0.4)
    time.sleep(0.4)  # asleep
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
    worker.start()
    worker.join()
    gpu.launch()
