# For the highest accuracy. docs/recipes.md has what each line gains.
ner:
  head: span
