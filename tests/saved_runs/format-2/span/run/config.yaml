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
  data: data/span
  model: tiny
  output: span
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
  seed: 42
  eval_every: 50
  patience: null
  save_every: 110
  keep_checkpoints: 2
data:
  train:
    path: data/span/train.jsonl
    sha256: 61d83983603cc13b719c872ae58795929ffc1046450cdc50776627d2d27dc078
  dev:
    path: data/span/dev.jsonl
    sha256: 140da88722de21666ecca75d421f1f7032ee19ad42265ef8ebb00acc05af7550
  test:
    path: data/span/test.jsonl
    sha256: abfe58e70fc373444fe390ff16cd8e62a1c5973e48fa2706f29dce1876afd827
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
