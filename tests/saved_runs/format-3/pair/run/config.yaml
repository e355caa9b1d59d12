format_version: 3
task: pair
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
  data: data/pair
  model: tiny
  output: pair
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
    path: data/pair/train.jsonl
    sha256: 3bf9c641a325ae01a302918171b6205292899bf7ff03ce7c9764fe5afac98f54
  dev:
    path: data/pair/dev.jsonl
    sha256: 7bf33a4cdedf7210b4576d8d6dc53e92e80bb0561409da9bf6bbd18136d88fc5
  test:
    path: data/pair/test.jsonl
    sha256: b2ad0a5d94437ef096440c64a23f7173d882ad8a9c12a5bdb753fbab27cf68cd
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
