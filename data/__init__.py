"""Files -> records -> token windows -> batches."""
