# A first score on a CPU, sized for about twenty minutes on two cores. NER keeps its defaults.
# Long inputs get small batches, so that the same number of tokens makes more steps.
pair:
  max_steps: 500
  batch_size: 16
classify:
  max_steps: 300
  batch_size: 16
qa:
  max_steps: 160
  batch_size: 4
choice:
  max_steps: 160
  batch_size: 4
  freeze: 6  # Every choice is read with the whole context, so a step is dear.
pretrain:
  max_steps: 120
  batch_size: 4
