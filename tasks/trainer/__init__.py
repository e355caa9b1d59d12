"""The one trainer. Start reading at `loop.py`."""
