"""Choosing devices, and running a process on each. Start reading at `launch.py`."""
