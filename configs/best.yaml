# Slower, for the highest accuracy. docs/recipes.md has what each line gains.
fgm: 1.0
ner:
  head: span
