ruleObjects:
  enabled: true
