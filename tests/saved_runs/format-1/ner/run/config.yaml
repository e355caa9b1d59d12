format_version: 1
task: ner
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
  data: data/ner
  model: tiny
  output: ner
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
    path: data/ner/train.jsonl
    sha256: 867d0ff1bb4a294594a1e910272a2c65ce9de12a115bf0ba53c2397d1b183159
  dev:
    path: data/ner/dev.jsonl
    sha256: 59465cb56434d696d69abaef2d57c81dd3b28e5b54ff4537f5fcfdac022179e3
  test:
    path: data/ner/test.jsonl
    sha256: 1b67731ec0ccde8ead5c178f8911aeb360cffbf4dcbc6b0fc2572bb00c363eb4
versions:
  zhbert: 0.1.0
  torch: 2.13.0+cpu
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
