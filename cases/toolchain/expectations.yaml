format: 1
known: []
