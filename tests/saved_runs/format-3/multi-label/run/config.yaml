format_version: 3
task: classify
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
  data: data/multi-label
  model: tiny
  output: multi-label
  layers: null
  teacher: null
  unlabelled: null
  scratch: null
  whole_words: 'off'
  next_sentence: 'off'
  head: sigmoid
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
    path: data/multi-label/train.jsonl
    sha256: c47e4d5d2db781c07b38a79242831220580f4888cc2b25526b612cf15bb35eae
  dev:
    path: data/multi-label/dev.jsonl
    sha256: d95b54ea959dbfe26a44536abe60dfedb0d2f5b3b9d4045cb0a806d21c5e11fc
  test:
    path: data/multi-label/test.jsonl
    sha256: ca5edc629d3d3230c28bfd51faa4a5647df113105a43e5cc59901cc934f28949
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
