"""The shapes of everything that crosses a boundary: events, units, dead letters, thread state and settings."""
