"""A Quix Streams app: a JSON message and an ONNX Runtime call for each sample.

It keeps its delay lines in a dict, which is quicker than a state store and loses them in a crash.
Run as `python -m benchmarks.peers.quix_app BROKER INPUT OUTPUT`.
"""

import sys
from collections import defaultdict

from quixstreams import Application

from benchmarks.peers.paper_net import PerSample


def main(broker: str, source: str, sink: str) -> None:
    app = Application(broker, consumer_group=source, auto_offset_reset="earliest", loglevel="ERROR")
    net = PerSample()
    delays = defaultdict(net.at_rest)

    def predict(sample):
        predicted = net.step(delays[sample["vehicle"]], list(sample["channels"].values()))
        return {"start": sample["start"], "predicted": predicted.tolist()}

    app.dataframe(app.topic(source)).apply(predict).to_topic(app.topic(sink))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
