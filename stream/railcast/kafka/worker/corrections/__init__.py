"""Where stock Faust would lose data, or spend more time on a message than the engines do.

Each module corrects one thing, and says what goes wrong without it. They reach into the
internals of Faust and aiokafka, which is why both are pinned.
"""
