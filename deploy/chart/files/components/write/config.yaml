cluster:
  access: write
