format_version: 2
task: ner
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
  train: null
  dev: null
  test: null
  data: data/crf
  model: tiny
  output: crf
  head: crf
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
  seed: 42
  eval_every: 50
  patience: null
  save_every: 110
  keep_checkpoints: 2
data:
  train:
    path: data/crf/train.jsonl
    sha256: 86fa10f197bcb07d8b8135baeb9b2126bf04e12d57cc7bd8461bb9592ecc01b7
  dev:
    path: data/crf/dev.jsonl
    sha256: af669b707fa1af4736f0a1f06a599b9efc148d0fc425610513e3da8dc92dc52f
  test:
    path: data/crf/test.jsonl
    sha256: 91dbddd5c7995070a0584d9519bf3c2cd2a20ba929e8a02252bde1086bdc666d
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
