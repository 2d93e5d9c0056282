// Queries to start from. They name only kinds that the default config mirrors.

export const EXAMPLES = {
  'What needs attention': `{
  verdicts(attention: true, first: 20) {
    total
    items {
      about { kind namespace name }
      reason
      message
    }
  }
}`,
  'Fields by path': `{
  genericPage(schema: "triggers.eventing.knative.dev/v1", first: 20) {
    total
    next
    items {
      metadata { namespace name }
      ready
      spec(fields: [
        {key: "broker", path: "broker"}
        {key: "subscriber", path: "subscriber.ref.name"}
      ])
    }
  }
}`,
  'Triggers per Broker': `{
  genericPage(schema: "brokers.eventing.knative.dev/v1", first: 20) {
    items {
      metadata { namespace name }
      triggers: subCount(
        schema: "triggers.eventing.knative.dev/v1"
        namespace: "$parent.metadata.namespace"
        fieldSelector: "spec.broker=$parent.metadata.name"
      )
    }
  }
}`,
  'Why targets exist': `{
  effects(first: 20) {
    items {
      target { kind namespace name }
      state
      claims { planner message }
    }
  }
}`,
  'Watch Brokers': `subscription {
  watch(schema: "brokers.eventing.knative.dev/v1") {
    type
    object { metadata { namespace name } ready }
  }
}`,
};
