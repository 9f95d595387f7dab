"""The engines on Kafka: producers, Faust workers and depot consumers."""
