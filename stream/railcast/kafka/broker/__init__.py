"""A real single-node Apache Kafka on loopback, for trials and tests."""
