# Set pipelines.archiveUrls in your overlay's config.yaml.
pipelines:
  enabled: true
