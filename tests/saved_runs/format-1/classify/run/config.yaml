format_version: 1
task: classify
settings:
  gpus: all
  device: cpu
  strategy: ddp
  nodes: 1
  rendezvous: null
  precision: fp32
  micro_batch_tokens: 4096
  timeout: 1800
  format: auto
  text_column: null
  label_column: null
  train: null
  dev: null
  test: null
  data: data/classify
  model: tiny
  output: classify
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
  seed: 42
  eval_every: 50
  patience: null
  save_every: null
  keep_checkpoints: 2
data:
  train:
    path: data/classify/train.jsonl
    sha256: 981f2cc4e8b9af4c7ad55aed8176af684ab6a1af33576c98b7334ef63514fe09
  dev:
    path: data/classify/dev.jsonl
    sha256: a00e533193e154584b7b6dca78376cd0083d7a5283c615c2d01d0c1dcbb43f03
  test:
    path: data/classify/test.jsonl
    sha256: 92df2155164d8b64fe182ca86ee654f34a32c4440f5e35e6150a6241b17725cc
versions:
  zhbert: 0.1.0
  torch: 2.13.0+cpu
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
