"""What the worker shows of itself: metrics, health and logs."""
