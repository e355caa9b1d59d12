# The usual BERT fine-tuning recipe: one learning rate for every layer.
epochs: 3
batch_size: 32
lr: 5.0e-5
head_lr: 5.0e-5
layer_decay: 1.0
