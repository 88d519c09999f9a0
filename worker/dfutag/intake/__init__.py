"""From bytes to events: JSON, raw mail, and the files that hold them."""
