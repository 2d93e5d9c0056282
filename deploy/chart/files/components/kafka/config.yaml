kafka:
  # Set your own, with TLS and SASL if they need it, in your overlay's config.yaml.
  brokers: kafka.kafka.svc:9092
  topic: k8s-events
  resultsTopic: chandler-results
  deadLetterTopic: chandler-dead-letters
