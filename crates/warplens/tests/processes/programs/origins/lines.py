"""Launches from many kinds of frame, and prints for each grid the stack that Python itself sees."""

import asyncio
import sys
import threading

import gpu

grids = iter(range(1, 1000))


def launch():
    blocks, frame, stack = next(grids), sys._getframe(1), []
    while frame:
        stack.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    print(blocks, *stack)
    gpu.launch(blocks)


def generate():
    for _ in range(2):
        yield launch()


async def wait():
    await asyncio.sleep(0)
    launch()


class Layer:
    def __init__(self):
        launch()

    @property
    def größe(self):
        return [
            1,
            launch(),
        ]


def recurse(depth):
    return recurse(depth - 1) if depth else launch()


list(generate())
asyncio.run(wait())
# The interpreter specialises code that has run often enough.
for _ in range(60):
    _ = Layer().größe
sorted([1], key=lambda _: launch())
recurse(40)
thread = threading.Thread(target=lambda: launch())
thread.start()
thread.join()
# Each code object is freed before the next is made, and so is likely to get its address.
for number in range(20):
    exec(
        compile("\n" * (number * 70 % 300) + "launch()", f"模型{number % 7}.py", "exec")
    )
