"""One short script for each task, and the trainer that they share."""
