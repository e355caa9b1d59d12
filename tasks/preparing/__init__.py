"""All that happens before the ranks start. Start reading at `prepare.py`."""
