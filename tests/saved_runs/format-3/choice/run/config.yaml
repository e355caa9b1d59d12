format_version: 3
task: choice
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
  data: data/choice
  model: tiny
  output: choice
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
    path: data/choice/train.jsonl
    sha256: 1eb646bdbdd51ddc244f971079f504f4dde9869785abe231c89cf583772090f7
  dev:
    path: data/choice/dev.jsonl
    sha256: 204a480989fdbf310d43b9ecc62cca501a8d8f07decb0c1601a36dcf588e961b
  test:
    path: data/choice/test.jsonl
    sha256: 9de1a88d5baeb04238c3d1b1cc41048e9c0908b69d816ce220e260e5a9c7f097
versions:
  zhbert: 0.2.0
  tokenizers: 0.23.3
  safetensors: 0.8.0
  datasets: 5.2.0
  numpy: 2.4.6
  torch: 2.13.0+cpu
