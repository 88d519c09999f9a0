"""From text to units, tokens, lemmas and parts of speech."""
