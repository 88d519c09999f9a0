"""From raw mail to the text that its sender wrote, and the thread that it belongs to."""
