"""The parts of jitsym.py."""
