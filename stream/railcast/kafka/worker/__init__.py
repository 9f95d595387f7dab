"""The Faust worker.

`app` starts it. For each assignment of partitions a `tenure` restores state, hands input to the
agents and checkpoints. The agents run the two `job`s, `rides` and `wheels`, which know no Faust.
"""
