"""What dfutag needs of Kafka, and an adapter for each of two clients."""
