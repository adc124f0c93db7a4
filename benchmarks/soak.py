"""Holds many recording streams under steady load while asking questions, and prints the server's memory.

python benchmarks/soak.py [--streams 1000] [--minutes 10]
"""

import argparse
import asyncio
import os
import random
import resource
import statistics
import tempfile
import time

import grpc
import psutil

import incumbent
from incumbent_proto import pb
from incumbent_proto.events import EVENT
from incumbent_proto.messages import SERVICE


async def record(address, number, until, counts):
    """One connection and one stream: a batch of 20 events every 2 s, in runs of 30 batches."""
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    async with grpc.aio.insecure_channel(f"127.0.0.1:{address.port}", options) as channel:
        method = channel.stream_stream(
            f"/{SERVICE.full_name}/Record", pb.RecordRequest.SerializeToString, pb.RecordResponse.FromString
        )
        await asyncio.sleep(random.uniform(0, 2))
        call, step = method(metadata=[("authorization", f"Bearer {address.token}")]), 0
        while time.monotonic() < until:
            repeat, part = divmod(step, 30)
            events = b"".join(EVENT.pack(n, n, 1e4 - n - random.random(), 0) for n in range(20 * part, 20 * part + 20))
            report = pb.RunReport(run=f"{number}-{repeat}", first=20 * part, events=events)
            if part == 0:
                report.start.MergeFrom(
                    pb.Start(experiment="soak", solver={"name": f"s{number % 2}"}, instance={"name": f"i{number // 2}"})
                )
            if part == 29:
                report.end.events = 600
            await call.write(pb.RecordRequest(reports=[report]))
            assert not (await call.read()).refusals
            counts[number] = step = step + 1
            await asyncio.sleep(2)
        await call.done_writing()


async def soak(bench, streams, minutes):
    experiment, address = bench.experiment("soak", sense="min"), bench.channel.folder.read_address()
    server, counts, began = psutil.Process(address.pid), {}, time.monotonic()
    tasks = [asyncio.create_task(record(address, number, began + 60 * minutes, counts)) for number in range(streams)]
    print("| Minute | Streams | Events | Server memory, MB | Median query, ms |\n| ---: | ---: | ---: | ---: | ---: |")
    for minute in range(1, minutes + 1):
        waits = []
        while time.monotonic() < began + 60 * minute - 1:
            await asyncio.sleep(1)
            asked = time.monotonic()
            await asyncio.to_thread(experiment.summary if minute > 2 else experiment.status)
            waits.append(time.monotonic() - asked)
        figures = (
            minute,
            len(counts),
            20 * sum(counts.values()),
            server.memory_info().rss / 1e6,
            1e3 * statistics.median(waits),
        )
        print("| " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)
    await asyncio.gather(*tasks)
    assert sum(experiment.runs().table["events"].to_pylist()) == 20 * sum(counts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch, incumbent.connect(os.fspath(scratch)) as connection:
        asyncio.run(soak(connection, arguments.streams, arguments.minutes))
