"""From predictions to verdicts, from verdicts to counts, and from counts to scores."""
