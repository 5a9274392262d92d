# For a large GPU and 16 cores, with --start from the shipped weights. The minutes end each stage.
data: {shots: 4000, first_shots: 60, validation_shots: 90, held_out: 0.1}
picture: {steps: 60000, minutes: 9, batch: 32, learning_rate: 0.0015, validate_every: 1000, patience: 99}
motion: {steps: 40000, minutes: 3, batch: 128, learning_rate: 0.001, validate_every: 1000, patience: 99}
