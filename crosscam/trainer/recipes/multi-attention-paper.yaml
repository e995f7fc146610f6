# The multi-attention network as published (Li et al., Complexity 2021). It needs a GPU.
backbone:
  name: resnet50.a1_in1k
  height: 384
  width: 128
  last_stride: 1
data:
  # The paper gives the batch of 32, but neither its make-up nor the strength of erasing and smoothing.
  batch_people: 8
  batch_crops: 4
  flip: true
  random_erasing: 0.5
loss:
  smoothing: 0.1
  triplet: 0.3
  margin: 1.2
schedule:
  optimiser: adam
  rate: 0.0003
  drops: [30, 60]
  weight_decay: 0.0005
  epochs: 100
  frozen_epochs: 10
