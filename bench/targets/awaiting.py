"""Usage: awaiting.py TASKS. Each task sleeps or waits for an event, three calls deep."""

import asyncio
import sys


async def descend(depth: int, event: asyncio.Event | None) -> None:
    if depth > 1:
        await descend(depth - 1, event)
    else:
        await (event.wait() if event else asyncio.sleep(1e6))


async def main() -> None:
    never = asyncio.Event()
    tasks = [asyncio.create_task(descend(3, never if i % 2 else None)) for i in range(int(sys.argv[1]))]
    await asyncio.sleep(0.1)
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    tasks.clear()


asyncio.run(main())
