"""usage: workers.py START_METHOD. Three workers, each with a range."""

import multiprocessing
import sys

import nvtx


def work(number):
    with nvtx.annotate(f"worker {number}"):
        pass


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with nvtx.annotate("parent"):
        workers = [context.Process(target=work, args=(number,)) for number in range(3)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    print([worker.exitcode for worker in workers])
