"""The dry run of a whole program: `python -m warpfit run --dry` and `pytest --warpfit`."""
