"""`python -m dfutag`."""

from dfutag.cli import main

main()
