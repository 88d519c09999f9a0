"""The experiments and tables of the two papers that dfutag follows."""
