"""A plain Faust agent: a JSON message and an ONNX Runtime call for each sample.

It keeps its delay lines in a dict, which is quicker than a table and loses them in a crash.
Run as `python -m benchmarks.peers.faust_agent BROKER INPUT OUTPUT`.
"""

import asyncio
import sys
from collections import defaultdict

import faust

from benchmarks.peers.paper_net import PerSample


async def main(broker: str, source: str, sink: str) -> None:
    app = faust.App(source, broker=f"kafka://{broker}", web_enabled=False)
    predictions = app.topic(sink)
    net = PerSample()
    delays = defaultdict(net.at_rest)

    @app.agent(app.topic(source))
    async def predict(samples):
        async for sample in samples:
            predicted = net.step(delays[sample["vehicle"]], list(sample["channels"].values()))
            value = {"start": sample["start"], "predicted": predicted.tolist()}
            await predictions.send(key=sample["vehicle"], value=value)

    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
