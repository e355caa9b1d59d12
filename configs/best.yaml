# For the highest accuracy, at twice the time a step. docs/recipes.md has what these lines gain.
r_drop: 1.0
average: 0.5
ner:
  head: span
pretrain:
  r_drop: 0
