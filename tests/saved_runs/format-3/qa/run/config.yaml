format_version: 3
task: qa
settings:
  gpus: all
  device: cpu
  strategy: ddp
  nodes: 1
  rendezvous: null
  precision: fp32
  micro_batch_tokens: 4096
  cuda_graphs: 'on'
  timeout: 1800
  format: auto
  text_column: null
  label_column: null
  label_separator: null
  train: null
  dev: null
  test: null
  data: data/qa
  model: tiny
  output: qa
  layers: null
  teacher: null
  unlabelled: null
  scratch: null
  whole_words: 'off'
  next_sentence: 'off'
  head: softmax
  epochs: null
  max_steps: 120
  batch_size: 8
  accumulate: 1
  max_length: 40
  lr: 0.01
  layer_decay: 0.9
  head_lr: 0.01
  warmup: 0.1
  weight_decay: 0.01
  clip: 1.0
  dropout: null
  r_drop: 0.0
  average: 0.0
  seed: 42
  eval_every: 50
  patience: null
  save_every: 110
  keep_checkpoints: 2
data:
  train:
    path: data/qa/train.jsonl
    sha256: 2e9e44711cbf604388df0cd94388263b666f6206fff8d2a890dc0a62675d08d9
  dev:
    path: data/qa/dev.jsonl
    sha256: f1d4f2dfaf29003bf3eab014d73a56a2fc3d301fd577f17f5d9a7925f8c4bae3
  test:
    path: data/qa/test.jsonl
    sha256: 2470233833525e282925d20473faaba14730630c7dcce82d9caca7a8333ba9bd
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
