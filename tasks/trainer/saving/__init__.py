"""What a run keeps on disk. Start reading at `run_folder.py`."""
