"""The bundles that ship with dfutag, each beside its card and its training recipe."""
