format_version: 3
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
  label_separator: null
  train: null
  dev: null
  test: null
  data: data/best
  model: tiny
  output: best
  layers: null
  teacher: null
  unlabelled: null
  scratch: null
  whole_words: 'off'
  next_sentence: 'off'
  head: span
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
  r_drop: 1.0
  average: 0.5
  seed: 42
  eval_every: 50
  patience: null
  save_every: 110
  keep_checkpoints: 2
data:
  train:
    path: data/best/train.jsonl
    sha256: 309271961a8908bc11c6a616410fa8338085b71d22942ae6d451e86586662457
  dev:
    path: data/best/dev.jsonl
    sha256: 8930e5d65dcd70924f1ba323dd5a978bb2bacf871bba035aa9176b0e0f12325f
  test:
    path: data/best/test.jsonl
    sha256: c74f624d565c6561ed99770a92b412921893a1d0c42cac0bdca6b7970666539a
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
