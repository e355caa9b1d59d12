format_version: 3
task: pretrain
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
  data: data/pretrain
  model: tiny
  output: pretrain
  layers: null
  teacher: null
  unlabelled: null
  scratch: null
  whole_words: 'on'
  next_sentence: 'on'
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
    path: data/pretrain/train.jsonl
    sha256: 448865bb64bbe9a87469e83d261514e8958ac4c54a94ae103b6c5d899dcbc574
  dev:
    path: data/pretrain/dev.jsonl
    sha256: 0f0707cb53bf3262f0c6890f7e3e3d6f5a93a047996e50ce8a1bd119a4d165ec
  test:
    path: data/pretrain/test.jsonl
    sha256: 4dcb3bc4a706e78abd0c1653fe8792f803b206e26483f418f0012f2e456708c9
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
