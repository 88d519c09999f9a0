"""The worker: Kafka clients, the transaction loop, thread state, metrics and health."""
